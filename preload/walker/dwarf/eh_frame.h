/* Finds and decodes the records of .eh_frame. Nothing outside the given range is ever read. */
#pragma once

#include "preload/walker/dwarf/bytes.h"

/* A function's record (FDE), together with the common record (CIE) that it refers to. */
struct fde {
    struct byte_range code;
    struct byte_reader common_program, program;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
};

/* Searches the .eh_frame_hdr at `header` for the last function that starts at or before `pc`.
 * Returns the address of its record, or 0. */
uintptr_t eh_frame_search(struct byte_range range, uintptr_t header, uintptr_t pc);

bool eh_frame_decode(struct byte_range range, uintptr_t record, struct fde *fde);
