/* Sorts a snapshot's roots into holders, each with a name: the globals, then the mappings, and then
 * each thread's TLS and frames, from the outermost in. That is the order from the longest lived, so
 * a pointer that a function is only using does not take a container from its owner. */
#pragma once

#include "reader/model/findings.h"
#include "reader/scan/graph/dominators.h"
#include "reader/scan/module_names.h"
#include "reader/scan/snapshot.h"

struct holder {
    enum holder_kind kind;
    struct variable variable; /* of a global or a thread-local, if its `symbol` is set */
    char *description;        /* else this, unless it is a frame */
    uint32_t frame_module;    /* of a frame: a loaded module's index; else NO_ID */
    uint64_t frame_offset;
    size_t first_target;
};

struct holders {
    GArray *all; /* struct holder */
    struct holder_roots roots;
    GArray *targets, *target_lists;
};

/* They last as long as the snapshot. */
void holders_init(struct holders *holders, const struct snapshot *snapshot,
                  struct module_names *names);

/* Raw text, which the caller frees. Empty for a frame, which is named as any other is. */
char *holder_name(const struct holder *holder);
