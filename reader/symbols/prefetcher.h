/* A thread that looks up batches of addresses. */
#pragma once

#include "reader/symbols/resolver.h"

struct lookup {
    uint32_t frame;
    const struct module *module;
    uint64_t address;
    struct symbol *answer; /* freed with the batch, unless it is taken */
};

struct prefetcher;

/* An array of struct lookup. */
GArray *lookup_batch_new(void);

/* Answers a batch on the calling thread. */
void lookup_batch_answer(GArray *batch, struct resolver *resolver);

/* NULL if no thread can be started. */
struct prefetcher *prefetcher_new(struct resolver *resolver);

/* Abandons the work that is left. */
void prefetcher_free(struct prefetcher *prefetcher);

/* Takes `batch`, and returns at once. */
void prefetcher_submit(struct prefetcher *prefetcher, GArray *batch);

/* An answered batch, for the caller to free. NULL if none is ready or, with `wait`, none is left.
 */
GArray *prefetcher_collect(struct prefetcher *prefetcher, bool wait);
