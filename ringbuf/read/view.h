/* A reader's mapping of a ring file. Nothing in the file is trusted, and it may be cut short. */
#pragma once

#include <stddef.h>

#include "ringbuf/format/layout.h"

enum ring_verdict {
    RING_VALID,
    RING_UNFINISHED, /* its writer has not published it, or died first */
    RING_FOREIGN,
    RING_NEWER,
    RING_DAMAGED,
};

/* Judges the first `size` bytes of a file. */
enum ring_verdict ring_judge_header(const struct ring_header *header, size_t size);

struct ring_mapping {
    uint8_t *start;
    size_t size;
};

struct ring_view {
    struct ring_header *header;  /* in the file, and changing */
    struct ring_header checked;  /* as it was when it was judged */
    struct ring_mapping front;   /* the header, the first tables and the blocks */
    struct ring_mapping further; /* the further tables */
    uint32_t readable_blocks;
    int64_t clock_shift_ns; /* from the writer's CLOCK_MONOTONIC to the reader's; see below */
    bool cut;               /* the file ends before something that was written to it */
};

/* `header` is the file's, judged valid. Of a ring that is not `live` only the used part is mapped.
 * Returns 0 or a negative errno. A file that shrinks afterwards raises SIGBUS. */
int ring_view_open(struct ring_view *view, int fd, const struct ring_header *header, bool live,
                   bool writable);
void ring_view_close(struct ring_view *view);

/* A time that the writer stored, as the reader's time namespace would have read it. The view's
 * user sets the shift. */
static inline uint64_t ring_view_time(const struct ring_view *view, uint64_t writer_ns)
{
    uint64_t ns = writer_ns + (uint64_t)view->clock_shift_ns;
    /* The reader's clock may have been set to start later than that. */
    return view->clock_shift_ns < 0 && ns > writer_ns ? 0 : ns;
}

/* `size` bytes of a table entry, or NULL if the file does not have them. */
const void *ring_view_entry(const struct ring_view *view, uint64_t entry, size_t size);

/* The bytes of a struct ring_text, or NULL. They do not end with a NUL. */
const char *ring_view_text(const struct ring_view *view, uint64_t entry, size_t *length);

/* NULL if the file does not have it. */
struct ring_block *ring_view_block(const struct ring_view *view, uint64_t index);

/* Takes the pages that were read out of the reader's RSS. */
void ring_view_drop_blocks(const struct ring_view *view);

/* Whether the ring has begun to use its blocks again. */
static inline bool ring_has_wrapped(const struct ring_header *header)
{
    return header->next_ticket > ring_extent_blocks(header->extent);
}

/* More than it has now, if it has shrunk. */
static inline uint32_t ring_most_blocks(const struct ring_header *header)
{
    uint32_t now = ring_extent_blocks(header->extent), former = header->former_blocks;
    return former > now ? former : now;
}

/* Adds up the header's and every lane's totals. */
struct ring_sums {
    uint64_t allocations, frees, bytes_allocated;
    uint64_t size_classes[SIZE_CLASS_COUNT];
};

struct ring_sums ring_view_sum_totals(const struct ring_view *view);

/* The row after the one at `*entry`, or the first if that is 0; NULL at the end. Sets `*entry`.
 * `*steps` starts at 0, and ends a damaged list that runs in a circle. */
const struct ring_lane_row *ring_view_next_lane(const struct ring_view *view, ring_ref *entry,
                                                uint32_t *steps);
