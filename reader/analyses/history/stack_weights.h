/* A first, light look at a recording: how much each of its stacks matters. It takes a third
 * of the room of a table of totals. */
#pragma once

#include "reader/analyses/code/flow.h"
#include "reader/analyses/site_table.h"
#include "reader/stream/stream.h"

/* Becomes a consumer of the stream. Free it once that has finished, to make room for the page's. */
struct stack_weights *stack_weights_new(struct stream *stream);
void stack_weights_free(struct stack_weights *weights);

/* The stacks that some step has named. */
const struct site_table *stack_weights_stacks(const struct stack_weights *weights);

/* In about how many slices of time, at most, the stack with this index there did anything. */
unsigned stack_weights_slices(const struct stack_weights *weights, unsigned index);

/* A new array with a weight for each stack of the trace, which includes those that it calls: the
 * sum of their shares in the calls, the bytes, the peak, the leaks and whatever else has a stack.
 */
float *stack_weights_by_node(const struct stack_weights *weights);

/* Once the stream has finished: a new array for folding_learn_from_flows(). */
struct flow *stack_weights_flows(const struct stack_weights *weights);
