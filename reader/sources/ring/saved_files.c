#include "reader/sources/ring/saved_files.h"

#include <glib.h>
#include <string.h>

#include "ringbuf/format/checksum.h"
#include "ringbuf/format/saved_file.h"

struct file_part *saved_file_parts(const struct ring_view *view, ring_ref entry)
{
    struct file_part *parts = NULL;
    uint64_t end_of_room = UINT64_MAX;
    while (entry) {
        const struct ring_file_part *stored = ring_view_entry(view, entry, sizeof *stored);
        struct ring_file_part head = stored ? *stored : (struct ring_file_part){0};
        size_t size = sizeof head + head.size;
        /* Each part leads to one that lies wholly before it, so the copy is no larger than they. */
        if (!stored || !ring_view_entry(view, entry, size) ||
            !ring_entry_is_intact(stored, size, head.checksum) ||
            (uint64_t)entry * RING_TABLE_UNIT + size > end_of_room) {
            file_parts_free(parts);
            return NULL;
        }
        struct file_part *part = g_malloc(sizeof *part + head.size);
        *part = (struct file_part){.next = parts, .offset = head.offset, .size = head.size};
        memcpy(part->bytes, stored->bytes, head.size);
        parts = part;
        end_of_room = (uint64_t)entry * RING_TABLE_UNIT;
        entry = head.next;
    }
    return parts;
}

static const struct ring_saved_module *saved_module_at(const struct ring_view *view, uint64_t entry)
{
    const struct ring_saved_module *stored = ring_view_entry(view, entry, sizeof *stored);
    return stored && stored->module.flags & RING_MODULE_CAN_BE_SAVED ? stored : NULL;
}

struct file_part *saved_module_parts(const struct ring_view *view, uint64_t entry)
{
    const struct ring_saved_module *stored = saved_module_at(view, entry);
    return stored ? saved_file_parts(view, stored->parts) : NULL;
}

struct file_part *saved_module_symbols(const struct ring_view *view, uint64_t entry)
{
    const struct ring_saved_module *stored = saved_module_at(view, entry);
    return stored ? saved_file_parts(view, stored->symbols) : NULL;
}

char *saved_module_place(const struct ring_view *view, uint64_t entry)
{
    const struct ring_saved_module *stored = saved_module_at(view, entry);
    ring_ref text = stored ? stored->seen_at : 0;
    size_t length;
    const char *bytes = text ? ring_view_text(view, text, &length) : NULL;
    return bytes ? g_strndup(bytes, length) : NULL;
}
