/* What the threads of a stopped process are in the middle of. */
#pragma once

#include "reader/attach/target.h"

struct stacks;

/* For the modules that are loaded now. The process need not be stopped yet. */
struct stacks *stacks_new(const struct target *target, GError **error);
void stacks_free(struct stacks *stacks);

struct frame {
    uint64_t address;    /* within the instruction that is under way */
    bool is_interrupted; /* by a signal's handler */
};

/* An array of struct frame, the innermost first. It ends early at code without unwind data. */
GArray *stacks_walk(struct stacks *stacks, const struct stopped_thread *thread);

/* The words of the top of a thread's stack. These may be stale. */
GArray *stack_words(const struct target *target, const struct stopped_thread *thread);

/* Whether a signal's handler may return into one of `ranges`, an array of struct address_range. It
 * needs no unwind data. */
bool handler_returns_into(const struct target *target, const struct stopped_thread *thread,
                          const GArray *ranges);

/* The same for any thread, or whether one is there now. */
bool any_thread_is_in(const struct target *target, const struct stopped_process *process,
                      struct address_range range);
