#include "reader/model/file_parts.h"

#include <glib.h>
#include <string.h>

/* Only the pages that hold a part take memory. */
#define LARGEST_FILE (UINT64_C(16) << 30)

void *file_parts_join(const struct file_part *parts, size_t *size)
{
    *size = 0;
    for (const struct file_part *part = parts; part; part = part->next) {
        if (part->offset > LARGEST_FILE)
            return NULL;
        *size = MAX(*size, part->offset + part->size);
    }
    uint8_t *file = parts ? g_try_malloc0(*size + 1) : NULL;
    for (const struct file_part *part = parts; file && part; part = part->next)
        memcpy(file + part->offset, part->bytes, part->size);
    return file;
}

void file_parts_free(struct file_part *parts)
{
    while (parts) {
        struct file_part *next = parts->next;
        g_free(parts);
        parts = next;
    }
}
