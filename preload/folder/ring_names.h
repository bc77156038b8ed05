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

/* Visits each name in an open folder from its start, but for hidden ones. False if `visit` returned
 * that, or the folder cannot be read. For one thread at a time. */
bool each_file_in(int folder, bool (*visit)(void *context, const char *name), void *context);
