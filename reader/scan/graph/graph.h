/* Which block points to which. Blocks are numbered as in their list. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* So many neighbours share an array of targets, so that threads can fill slices apart. */
enum { SLICE_BLOCKS = 1 << 15 };

struct heap_graph {
    uint32_t block_count;
    uint32_t *ends;    /* by block: where its targets end in its slice */
    uint32_t **slices; /* each from g_malloc(), or NULL if it has no targets */
};

struct targets {
    const uint32_t *blocks;
    size_t count;
};

/* It starts without edges. */
void heap_graph_init(struct heap_graph *graph, uint32_t block_count);
void heap_graph_clear(struct heap_graph *graph);

static inline uint32_t heap_graph_slice_count(const struct heap_graph *graph)
{
    return (uint32_t)(((uint64_t)graph->block_count + SLICE_BLOCKS - 1) / SLICE_BLOCKS);
}

static inline struct targets heap_graph_targets(const struct heap_graph *graph, uint32_t block)
{
    uint32_t start = block % SLICE_BLOCKS ? graph->ends[block - 1] : 0;
    uint32_t count = graph->ends[block] - start;
    return (struct targets){count ? graph->slices[block / SLICE_BLOCKS] + start : NULL, count};
}

/* For a walk through `list` that has come to number `at`: fetches the targets of those ahead. */
static inline void heap_graph_prefetch(const struct heap_graph *graph, struct targets list,
                                       size_t at)
{
    enum { AHEAD = 8 };
    if (at + 2 * AHEAD < list.count) {
        __builtin_prefetch(&graph->ends[list.blocks[at + 2 * AHEAD]]);
        uint32_t block = list.blocks[at + AHEAD];
        __builtin_prefetch((void *)((uintptr_t)graph->slices[block / SLICE_BLOCKS] +
                                    (graph->ends[block] - UINT64_C(1)) * sizeof block));
    }
}

/* Offers `enter` the blocks in `from`, and the targets of each block that it accepts. It must
 * accept none twice. `pending` has room for every block. */
static inline __attribute__((always_inline)) void
heap_graph_flood(const struct heap_graph *graph, struct targets from, uint32_t *pending,
                 bool (*enter)(void *state, uint32_t block), void *state)
{
    for (size_t count = 0, done = 0;; from = heap_graph_targets(graph, pending[done++])) {
        for (size_t i = 0; i < from.count; i++)
            if (enter(state, from.blocks[i]))
                pending[count++] = from.blocks[i];
        if (done == count)
            return;
        heap_graph_prefetch(graph, (struct targets){pending, count}, done);
    }
}
