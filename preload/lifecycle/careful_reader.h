/* Copies memory that may be unreadable, or that another thread may be unmapping, without a fault.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. */
struct careful_reader {
    uintptr_t sure_page;
    bool has_tried_file;
    long file;
};

/* `size` is not 0. False also if the kernel may not be asked. */
bool careful_read(struct careful_reader *reader, uintptr_t address, void *copy, size_t size);

void careful_reader_close(struct careful_reader *reader);
