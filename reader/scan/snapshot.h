/* All that a scan reads while its process is stopped: the blocks, the pointers between them, and
 * the pointers to them from outside. The rest of the work is done on this, while the process runs.
 */
#pragma once

#include "reader/base/owner.h"
#include "reader/scan/graph/blocks.h"
#include "reader/scan/graph/graph.h"
#include "reader/scan/threads.h"

/* A pointer to a block from a region. */
struct root {
    uint64_t address;
    uint32_t region;
    uint32_t block;
};

#define THREADS_ARGUMENT (UINT32_MAX - 1)
#define ALLOCATORS_OWN UINT32_MAX

/* A pointer to a block that is in no region. */
struct loose_root {
    uint32_t thread; /* in whose registers it is, or one of the above */
    uint32_t block;
};

struct snapshot {
    struct owner *owner; /* also of what is worked out from it */
    struct subject subject;
    struct block_list blocks;
    struct block_index index;
    struct heap_graph graph;
    GArray *regions;     /* struct region */
    GArray *threads;     /* struct scanned_thread */
    GArray *unjoined;    /* struct guide_thread */
    GArray *roots;       /* struct root, by address */
    GArray *loose_roots; /* struct loose_root, by thread */
    GPtrArray *stacks;   /* GBytes, by thread: from its stack pointer up. Empty unless asked for */
    bool is_cautious;    /* see SCAN_IS_CAUTIOUS */
    uint64_t stopped_ns;
};

struct snapshot_options {
    bool copies_stacks;
    /* Called after the last read, while the process is still stopped. May be NULL. */
    void (*before_release)(struct ring_reader *reader);
};

/* Stops the ring's process. Whatever this returns, the snapshot must be cleared. */
bool snapshot_take(struct snapshot *snapshot, struct ring_reader *reader,
                   const struct snapshot_options *options, GError **error);
void snapshot_clear(struct snapshot *snapshot);
