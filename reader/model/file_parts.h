/* What a process has saved of a file that is gone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A list, in no order. */
struct file_part {
    struct file_part *next;
    uint64_t offset;
    uint32_t size;
    uint8_t bytes[];
};

/* The file, with zeros where no part is and after its end, for the caller to free with g_free().
 * NULL if there is no part, or the file is too large. */
void *file_parts_join(const struct file_part *parts, size_t *size);

void file_parts_free(struct file_part *parts);
