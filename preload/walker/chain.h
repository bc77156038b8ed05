/* A thread's remembered stack, and the walk that brings it up to date. */
#pragma once

#include "preload/walker/check.h"
#include "preload/walker/host.h"
#include "preload/walker/ids.h"
#include "preload/walker/sites.h"

/* What it takes to be sure of all the callers of a frame. */
struct callers {
    uint32_t last_check;
    bool need_fp;   /* another FP in the frame could lead to other callers */
    bool off_stack; /* some check is outside the thread's known stack */
};

/* A function's registers while it waits for its callee. */
struct frame {
    uintptr_t pc; /* as it is on the stack, which may be signed */
    uintptr_t sp, fp;
    union site site;
    struct callers callers;
};

enum chain_end {
    CHAIN_COMPLETE,
    CHAIN_BROKEN, /* the outermost frame's caller could not be found */
    CHAIN_OPEN,   /* there are more callers than are worth remembering */
};

struct chain {
    /* Outermost first. Entry 0 of each is no frame: it ends searches, or holds a marker. */
    struct frame *frames;
    struct check *checks;
    uint32_t *ids;

    struct frame *fresh; /* the frames of the walk in progress, innermost first */
    uint32_t count, capacity, depth_limit;
    enum chain_end end;
};

/* False without memory. */
bool chain_init(struct chain *chain, uint32_t depth_limit);

static inline void chain_forget(struct chain *chain)
{
    chain->count = 0;
}

/* Makes the chain the calling thread's stack, of which it holds more than `depth_limit` frames if
 * there are more. Returns how many of its outermost frames stayed as they were. */
uint32_t chain_update(struct chain *chain, struct unwinder *unwinder,
                      const struct walk_origin *origin);
