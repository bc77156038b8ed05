/* The writing side of one ring file. Nothing here allocates, takes a lock or changes errno, and
 * after ring_writer_create() everything is safe in any thread and in signal handlers. */
#pragma once

#include "ringbuf/format/layout.h"
#include "ringbuf/write/area.h"

struct ring_options {
    const char *path; /* must outlive the writer */
    uint64_t size;    /* of the blocks; less is used where a limit or the disk demands it */
    uint32_t page_size;
    enum trace_clock clock;
    bool has_recorder;   /* writers wait for it from the start */
    bool trusts_madvise; /* see ring_madvise_works() */
};

struct ring_writer {
    struct ring_header *header;
    enum trace_clock clock;
    atomic_bool concurrent; /* a second thread writes, so stamps must be read in order */
    const char *path;
    struct ring_area tables, blocks;
    _Atomic uint32_t tables_prepared;
    _Atomic uint32_t waiters;              /* threads that wait for the recorder */
    _Atomic uint64_t oldest_late_sequence; /* of a block used after its pages were dropped, or 0 */

    /* For shrink.h. */
    _Atomic(struct ring_lane *) newest_lane;
    _Atomic int64_t resident_blocks;
    atomic_bool is_resizing; /* by a thread that is not claiming a block */
};

/* False under emulators that accept any advice and do nothing. */
bool ring_madvise_works(void);

/* Creates, locks and maps the file, and keeps no descriptor. `ring` must be zeroed. Returns 0, or a
 * negative errno and leaves no file. The caller fills in the header, then publishes it. */
int ring_writer_create(struct ring_writer *ring, const struct ring_options *options);

/* Lets readers in. */
void ring_writer_publish(struct ring_writer *ring);

/* Unmaps the file, which ends the ring. No thread may be using it. */
void ring_writer_close(struct ring_writer *ring);

/* Whether the ring may take `bytes` more without crowding its file system. */
bool ring_disk_has_room(const struct ring_writer *ring, uint64_t bytes);
