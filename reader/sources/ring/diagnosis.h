/* Says in the trace's notes what is wrong with a ring that has been read to the end of a round. */
#pragma once

#include "reader/sources/ring/merger.h"

/* Marks the process and the trace as damaged if the ring is cut, or disagrees with itself. */
void check_for_damage(const struct merger *merger, struct process *process);

/* Names the cause of a loss, where a larger LIBTRACE_SIZE would not have helped. */
void explain_loss(const struct merger *merger, struct process *process);
