/* A file numbers the entries of each table in the order in which it defines them. The trace that
 * it is read into may hold other entries too, so a reader translates every id. */
#pragma once

#include "reader/model/event.h"
#include "reader/model/trace.h"

/* Each is an array of uint32_t: the trace's id for each of the file's. */
struct file_ids {
    GArray *strings, *modules, *frames, *stacks, *processes, *threads, *names;
};

/* False if the file has not defined `file_id`. */
static inline bool translate_id(const GArray *ids, uint64_t file_id, uint32_t *id)
{
    if (G_UNLIKELY(file_id >= ids->len))
        return false;
    *id = g_array_index(ids, uint32_t, file_id);
    return true;
}
