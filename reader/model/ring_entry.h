/* A ring file as its header describes it, and its place in a process tree. */
#pragma once

#include <glib.h>

#include "reader/model/process.h"
#include "ringbuf/format/layout.h"

struct ring_entry {
    char *path;
    char *folder; /* where its children's rings appear, even if its own was deleted */
    struct ring_identity identity;
    char *executable;
    char **argv; /* ends with NULL */
    enum trace_mode mode;
    enum process_end end;   /* END_RUNNING exactly if the ring was live when it was listed */
    bool is_undecided;      /* its writer is out of sight, and may run whatever `end` says */
    int32_t exit_status;    /* as in struct process */
    uint64_t allocations;   /* so far */
    uint64_t bytes_on_disk; /* what the sparse file really takes */

    struct ring_entry *parent; /* NULL for the root of a tree */
    uint32_t process;          /* in the trace, once a source has opened it; else NO_ID */
    enum process_origin origin;
    bool had_parent_ring; /* whether or not that is listed */
    bool has_successor;   /* the ring of the program that it executed is listed */
    int32_t recent_children[RING_RECENT_CHILDREN];
    GArray *killed_children;  /* the last few struct ring_killed_child, newest first; or NULL */
    bool is_removed_at_end;   /* by its own process, for LIBTRACE_KEEP=0 */
    uint64_t needed_until_ns; /* for catalog_forget(); 0 is for ever */
    uint64_t last_seen_ns;    /* its end, or else the moment of listing */
};

static inline const struct ring_entry *ring_entry_root(const struct ring_entry *entry)
{
    while (entry->parent)
        entry = entry->parent;
    return entry;
}

/* An entry descends from itself. */
static inline bool ring_entry_descends_from(const struct ring_entry *entry,
                                            const struct ring_entry *root)
{
    while (entry && entry != root)
        entry = entry->parent;
    return entry != NULL;
}
