/* The heap's totals for each stack, told apart by the thread and the span that allocated. */
#pragma once

#include "reader/analyses/amount.h"
#include "reader/stream/stream.h"

struct labelled_site {
    uint32_t stack, thread;
    uint32_t span; /* the name of the innermost one, or NO_ID */
    struct amount allocated;
    struct amount held;      /* now: what has ended holds nothing, nor does a finished stream */
    struct amount left_over; /* at the end of its process, or of the stream */
};

/* Becomes a consumer of the stream, so it must last until that has finished. */
struct labelled_sites *labelled_sites_new(struct stream *stream);
void labelled_sites_free(struct labelled_sites *sites);

/* Every struct labelled_site so far, in the order of first use. */
const GPtrArray *labelled_sites_all(const struct labelled_sites *sites);
