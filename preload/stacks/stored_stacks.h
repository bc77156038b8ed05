/* Stacks that recur are stored whole in the ring's tables, so that an event names one by a number.
 * This is the walker's walker_host_stack_id(). Lock-free. */
#pragma once

void stored_stacks_start_process(void);
