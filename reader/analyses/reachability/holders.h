/* What keeps the reachable blocks alive, over all selected processes. Holders with one name and
 * kind are merged, as are links whose blocks were wanted by one line. */
#pragma once

#include "reader/analyses/analysis.h"

/* Blocks that the link before keeps alive. */
struct chain_link {
    const struct code *code; /* NULL for blocks without a stack */
    struct amount amount;
};

struct named_holder {
    char *name; /* raw text */
    enum holder_kind kind;
    struct amount amount;
    GArray *sites; /* struct site, largest first */
    GArray *chain; /* struct chain_link: the way to most of its bytes */
};

/* A new array of struct named_holder, largest first, which must not outlast the analysis. */
GPtrArray *holders_list(struct analysis *analysis);

/* As in JSON: "global", "shared", "thread_local", "frame", "mapping" or "older_heap". */
const char *holder_kind_name(enum holder_kind kind);

/* "cache -> 1 block from rehash -> 90,000 blocks from add". Raw text, which the caller frees. */
char *holder_chain_text(const struct named_holder *holder);
