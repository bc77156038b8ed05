/* Maps one ring's modules and frames to the trace's, when they are first met. */
#pragma once

#include "reader/model/trace.h"
#include "reader/sources/ring/ring_file.h"

/* Stands for a frame of the tracer's own, which is left out of stacks. */
#define TRACER_FRAME (NO_ID - 1)

struct code_map {
    struct trace *trace;
    const struct ring_file *file;
    uint32_t *frames; /* by the ring's id: the trace's id plus one, or 0 */
    size_t frame_capacity;
    GHashTable *modules; /* the ring's entry -> the trace's id */
    bool damaged;
};

void code_map_init(struct code_map *map, struct trace *trace, const struct ring_file *file);
void code_map_clear(struct code_map *map);

/* NO_ID if the ring does not have it. Otherwise also gives a copy of the ring's entry. */
uint32_t code_map_module(struct code_map *map, uint64_t entry, struct ring_module *module);

uint32_t code_map_new_frame(struct code_map *map, uint64_t id);

static inline uint32_t code_map_frame(struct code_map *map, uint64_t id)
{
    if (G_LIKELY(id < map->frame_capacity && map->frames[id]))
        return map->frames[id] - 1;
    return code_map_new_frame(map, id);
}
