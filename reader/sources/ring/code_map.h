/* Maps one ring's modules, frames and stored stacks to the trace's, when they are first met. */
#pragma once

#include "reader/model/trace.h"
#include "reader/sources/ring/ring_file.h"

/* Stands for a frame of the tracer's own, which is left out of stacks. */
#define TRACER_FRAME (NO_ID - 1)

/* By the ring's id: the trace's id plus one, or 0. */
struct id_table {
    uint32_t *ids;
    size_t capacity;
};

struct code_map {
    struct trace *trace;
    struct ring_file *file;
    struct id_table frames, stacks;
    GHashTable *modules;                /* the ring's entry -> the trace's id */
    struct generated_frames *generated; /* NULL until there is one */
    uint32_t noted_runtimes;
    bool damaged;
};

void code_map_init(struct code_map *map, struct trace *trace, struct ring_file *file);

/* Takes what the process has added to its modules and frames since. The ring must be open. */
void code_map_clear(struct code_map *map);

/* NO_ID if the ring does not have it. Otherwise also gives a copy of the ring's entry. */
uint32_t code_map_module(struct code_map *map, uint64_t entry, struct ring_module *module);

uint32_t code_map_new_frame(struct code_map *map, uint64_t id);

static inline bool id_table_find(const struct id_table *table, uint64_t id, uint32_t *found)
{
    if (G_UNLIKELY(id >= table->capacity || !table->ids[id]))
        return false;
    *found = table->ids[id] - 1;
    return true;
}

static inline uint32_t code_map_frame(struct code_map *map, uint64_t id)
{
    uint32_t frame;
    return id_table_find(&map->frames, id, &frame) ? frame : code_map_new_frame(map, id);
}

/* `ids` are the ring's, outermost first. */
uint32_t code_map_stack(struct code_map *map, const uint32_t *ids, size_t depth);

uint32_t code_map_stored_stack(struct code_map *map, uint64_t entry);

/* A struct ring_text, as a string of the trace's. One that is damaged is noted, and reads as "". */
const char *code_map_text(struct code_map *map, ring_ref entry);
