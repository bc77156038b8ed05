/* The names of ring files, and finding them in a folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Pids repeat across exec and containers, so a name also has the time. */
struct ring_name {
    uint64_t pid, wall_ns;
};

enum { RING_NAME_SIZE = 48 };

void ring_name_write(const struct ring_name *name, char text[RING_NAME_SIZE]);

/* False unless ring_name_write() could have written `text`. */
bool ring_name_parse(const char *text, struct ring_name *name);

/* Returns false to stop before this name. */
typedef bool file_visitor(void *context, const char *name);

/* Visits the names in an open folder, but for hidden ones, and moves `*position` past them. That is
 * 0 for the start, and holds for other descriptors too. Returns whether no more can be read. For
 * one thread at a time. */
bool each_file_in(int folder, int64_t *position, file_visitor *visit, void *context);
