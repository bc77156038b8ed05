/* Merges stacks that begin alike into call sites that fit on a line. */
#pragma once

#include "reader/analyses/code/folding.h"

enum { CALL_SITE_DEPTH = 3 };

/* A line of code and the functions that called it. */
struct call_site {
    struct amount amount;
    unsigned depth; /* 0 for blocks without a stack */
    const struct code *codes[CALL_SITE_DEPTH];
    bool after_gap[CALL_SITE_DEPTH]; /* unnamed code, a library's or a lambda was passed over */
    bool is_in_library;              /* and codes[1] is the line of the user's that led there */
};

/* A new array of struct call_site, largest first, from an array of struct site.
 *
 * Each starts after the wrappers, and leaves out the code that starts programs and threads. In a
 * stripped module, its exported functions stand for the unnamed ones that they call. */
GPtrArray *call_sites_from(const GArray *sites, enum amount_order order, struct folding *folding);
