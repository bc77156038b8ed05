/* Walks the stacks of a process that runs Python or generates code. Python's frames take the place
 * of the native frame that evaluates them, so the result is a list of frame ids like any other. */
#pragma once

#include "preload/state/lanes.h"

/* Once set, every walk of the process goes through walk_mixed_stack(). */
extern __attribute__((visibility("hidden"))) atomic_bool stacks_are_mixed;

/* As walker_walk(). Unless `needs_ids`, a result that has a `stack_id` may have the ids of the
 * native frames alone. */
struct walked_stack walk_mixed_stack(struct lane *lane, const struct walk_origin *origin,
                                     bool needs_ids);
