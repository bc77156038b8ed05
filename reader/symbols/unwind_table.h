/* Where functions start, according to .eh_frame, which even a stripped binary keeps. */
#pragma once

#include "reader/symbols/elf_file.h"
#include "reader/symbols/ranges.h"

/* All zero, it is a table without functions. */
struct unwind_table {
    const uint8_t *index; /* the sorted entries of .eh_frame_hdr */
    uint32_t count;
    uint64_t index_base; /* the address that entries count from */
    const Elf_Data *frames;
    uint64_t frames_address;
};

/* The result points into `binary`. */
struct unwind_table unwind_table_read(const struct elf_file *binary);

/* The function that holds `address`, or all zero. */
struct range unwind_table_range(const struct unwind_table *table, uint64_t address);

/* The function at this position, which is below `count`. */
struct range unwind_table_entry(const struct unwind_table *table, size_t position);

static inline uint64_t unwind_table_function(const struct unwind_table *table, uint64_t address)
{
    return unwind_table_range(table, address).start;
}
