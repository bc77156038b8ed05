/* Puts patches into a stopped process, and takes them out. An annex is never changed or unmapped,
 * since a thread may be in it at any time. */
#pragma once

#include "reader/attach/allocators.h"
#include "reader/attach/borrowed.h"
#include "ringbuf/format/attachment.h"

struct placed_annex {
    uint64_t address;
    struct annex *annex;
};

struct placement {
    GArray *annexes; /* struct placed_annex, one for each allocator */
    GArray *moves;   /* struct move */
};

/* Gives each allocator an annex, which may be one from an earlier time, and lists it in
 * `attachment` and in the process. Replaces what `placement` had. */
bool annexes_place(struct placement *placement, const struct allocators *allocators,
                   struct attachment *attachment, struct borrowed *borrowed, GError **error);
void placement_clear(struct placement *placement);

/* It may say not_yet(). The process can go on after any part of either. */
bool patches_apply(const struct target *target, const struct stopped_process *process,
                   const struct placement *placement, GError **error);
bool patches_remove(const struct target *target, const struct attachment *attachment,
                    GError **error);
