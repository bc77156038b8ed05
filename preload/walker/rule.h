/* How to get from a frame to its caller's, in 32 bits. */
#pragma once

#include "preload/walker/ports/port.h"

enum rule_kind {
    RULE_NO_MODULE, /* generated code or junk; a module may yet be loaded at this address */
    RULE_FROM_SP,   /* the return address is `return_words` above SP */
    RULE_FROM_FP,   /* the return address is `return_words` above FP */
    RULE_REALIGNED, /* the caller's SP is saved `return_words` below FP, and its FP at FP */
    RULE_GENERAL,   /* the unwind data has to be evaluated each time */
    RULE_SIGNAL,    /* the same, and the caller was interrupted */
    RULE_OUTERMOST, /* there is no caller */
    RULE_NO_UNWIND, /* the module has no usable unwind data for this address */
};

enum {
    RULE_KIND_BITS = 3,
    RULE_FP_BITS = 4,
    RULE_TOP_BITS = 32 - RULE_KIND_BITS - RULE_FP_BITS - PORT_RULE_RETURN_BITS,
};

struct rule {
    uint32_t kind : RULE_KIND_BITS;
    uint32_t fp_words : RULE_FP_BITS; /* FP is saved this far below the return address, if not 0 */
    uint32_t top_words : RULE_TOP_BITS; /* the caller's SP is this far above the return address */
    uint32_t return_words : PORT_RULE_RETURN_BITS;
};

/* RULE_NO_MODULE and RULE_NO_UNWIND have distances too if the code keeps a frame pointer, and they
 * then mean what they do with RULE_FROM_FP. */
static inline bool rule_follows_frame_pointer(struct rule rule)
{
    return (rule.kind == RULE_NO_MODULE || rule.kind == RULE_NO_UNWIND) && rule.fp_words;
}

/* The compact form of a row, or RULE_GENERAL if it has none. */
struct rule rule_from_row(const struct cfi *cfi);
