/* The steps for consumers of the heap, once some process has a ledger. They are the heap tracker's,
 * but that process's single calls no longer change its heap, and its ledger's events do. So the
 * levels and peaks are worked out anew. */
#pragma once

#include "reader/stream/consumers.h"
#include "reader/stream/gauge.h"
#include "reader/stream/trust.h"

struct ledger_steps;

/* It starts from the tracker's gauge of all heaps. The rest must outlast it. */
struct ledger_steps *ledger_steps_new(struct filter *filter, const GArray *consumers,
                                      struct gauge all, bool in_window);
void ledger_steps_free(struct ledger_steps *self);

/* For each process that the tracker has at that time. */
void ledger_steps_set_heap(struct ledger_steps *self, uint32_t process, struct gauge heap);

/* The process's ledger leads from `event` on. Its selected blocks must then be given up one by one.
 * `other_frees` is how many frees had matched no block. */
void ledger_steps_take_over(struct ledger_steps *self, const struct event *event,
                            uint64_t other_frees);
void ledger_steps_give_up(struct ledger_steps *self, const struct event *event,
                          const struct block *block, const struct span *birth);

/* Each has delivered its steps when it returns. The second is for a process that is still running
 * at the stream's end. */
void ledger_steps_take(struct ledger_steps *self, const struct step *steps, size_t count);
void ledger_steps_finish(struct ledger_steps *self, const struct event *end);

/* For a process that has ended, and whose id will be another's. */
void ledger_steps_forget(struct ledger_steps *self, uint32_t process);

struct gauge ledger_steps_all(const struct ledger_steps *self);
struct gauge ledger_steps_heap(const struct ledger_steps *self, uint32_t process);

/* NULL if no ledger leads the process. */
const struct ledger_coverage *ledger_steps_coverage(const struct ledger_steps *self,
                                                    uint32_t process);
