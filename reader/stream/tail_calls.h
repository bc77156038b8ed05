/* A function that ends by jumping to another leaves no frame. This tells from the code whether
 * one that --function selects was left so, between two frames of a stack. */
#pragma once

#include "reader/symbols/symbols.h"

/* A set of patterns: a bit for each. Those beyond the last bit share it. */
typedef uint64_t pattern_set;

static inline pattern_set pattern_bit(size_t index)
{
    return UINT64_C(1) << MIN(index, 63);
}

struct tail_verdict {
    pattern_set passed;    /* those whose function was certainly left */
    bool is_in_doubt;      /* none was for certain, but one may have been */
    bool may_pass_unnamed; /* or a function without a symbol, which may be any */
};

/* `patterns` are as for function_matches(), end with NULL, and must outlast the result. */
struct tail_calls *tail_calls_new(const struct trace *trace, struct symbols *symbols,
                                  char **patterns);
void tail_calls_free(struct tail_calls *calls);

/* Takes in the modules that are new, before any judging. True if earlier verdicts have lapsed. */
bool tail_calls_survey(struct tail_calls *calls);

/* Whether a selected function may be in code that cannot be read. No refusal is then certain. */
bool tail_calls_lack_code(const struct tail_calls *calls);

/* `caller` and `callee` are frames. Without a callee (NO_ID), the call ended in the allocator. */
struct tail_verdict tail_calls_judge(struct tail_calls *calls, uint32_t caller, uint32_t callee);
