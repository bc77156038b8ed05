/* Which function or line of one trace is which of another, whose program may have been rebuilt.
 *
 * Functions go by their names, or within one build by their offsets. The rest, and the lines within
 * each function, go by what they have in common: see match_functions.c and match_lines.c. */
#pragma once

#include "reader/analyses/diff/call_graph.h"
#include "reader/analyses/diff/pairing.h"

struct counterpart {
    uint32_t id;
    const struct code *codes[SIDE_COUNT]; /* NULL where it has none */
    bool is_guess;                        /* a function that was matched without a name */
};

struct counterparts {
    struct analysis *analyses[SIDE_COUNT];
    GArray *graphs[SIDE_COUNT];     /* struct call_edge */
    GPtrArray *by_code[SIDE_COUNT]; /* struct counterpart, or NULL */
    GPtrArray *all;                 /* by id */
};

/* Both streams must have finished, and that of `after` owns the result. A wrapper that was
 * found in either trace is from then on folded in both. */
struct counterparts *counterparts_new(struct analysis *before, struct analysis *after);

/* Of a function or line. Once counterparts_new() has returned, it is never NULL. */
static inline struct counterpart *counterpart_of(const struct counterparts *counterparts,
                                                 enum side side, const struct code *code)
{
    return counterparts->by_code[side]->pdata[code->id];
}

/* The code as it is now, or else as it was. */
static inline const struct code *counterpart_code(const struct counterpart *counterpart)
{
    return counterpart->codes[AFTER] ? counterpart->codes[AFTER] : counterpart->codes[BEFORE];
}

/* For the two stages. */

void match_functions(struct counterparts *counterparts);
void match_lines(struct counterparts *counterparts);

/* Either code may be NULL. */
struct counterpart *counterparts_add(struct counterparts *counterparts, const struct code *before,
                                     const struct code *after);
struct counterpart *counterparts_add_pair(struct counterparts *counterparts,
                                          const struct pair *pair);
void counterparts_join(struct counterparts *counterparts, struct counterpart *counterpart,
                       enum side side, const struct code *code);

/* Adds what was allocated through the edge to the traits of `item`, within `scope`. */
void add_allocation_traits(GArray *pairing, enum side side, uint32_t item, uint64_t scope,
                           const struct call_edge *edge);
