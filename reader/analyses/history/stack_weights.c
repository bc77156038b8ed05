#include "reader/analyses/history/stack_weights.h"

#include "reader/analyses/history/slicing.h"

enum measure { BLOCKS, BYTES, MAPPED, OTHER_EVENTS, AT_PEAK, LEFT_OVER, MEASURE_COUNT };

struct stack_measures {
    float sums[AT_PEAK];               /* they only rank, so floats will do */
    uint32_t held, at_peak, left_over; /* blocks */
    uint32_t saved_at;                 /* the number of the peak that `at_peak` is for */
    struct size_range sizes;
    uint16_t slices, last_slice;
};

struct stack_weights {
    const struct stream *stream;
    const struct trace *trace;
    struct slicing slicing;
    uint32_t peak_number;
    struct site_table stacks; /* struct stack_measures */
};

static struct stack_measures *touch(struct stack_weights *weights, uint32_t id, uint64_t time_ns)
{
    struct stack_measures *stack = site_table_get(&weights->stacks, id);
    slicing_reach(&weights->slicing, weights->stream, time_ns);
    uint16_t slice = (uint16_t)slice_at(weights->slicing, time_ns);
    if (!stack->slices || slice != stack->last_slice)
        stack->slices = MIN(stack->slices + 1, MOST_SLICES);
    stack->last_slice = slice;
    if (stack->saved_at != weights->peak_number)
        stack->at_peak = stack->held;
    stack->saved_at = weights->peak_number;
    return stack;
}

static void count_removal(struct stack_weights *weights, const struct step *step)
{
    struct stack_measures *stack = touch(weights, step->released.stack, step->event->time_ns);
    stack->held -= (uint32_t)step->removed.blocks;
    if (step_is_left_over(step))
        stack->left_over += (uint32_t)step->removed.blocks;
}

static void count_event(struct stack_weights *weights, const struct step *step)
{
    struct stack_measures *stack = touch(weights, step->event->stack, step->event->time_ns);
    if (step->flags & STEP_ADDS_BLOCK) {
        stack->held += (uint32_t)step->added.blocks;
        stack->sums[BLOCKS] += (float)step->added.blocks;
        stack->sums[BYTES] += (float)step->added.bytes;
        size_range_take_step(&stack->sizes, step);
    } else if (step->flags & STEP_ADDS_MAPPING) {
        stack->sums[MAPPED] += (float)step->added.bytes;
    } else if (!event_is_heap_call(step->event)) {
        stack->sums[OTHER_EVENTS]++;
    }
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct stack_weights *weights = state;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(weights, step);
        if (step->event->stack != NO_STACK)
            count_event(weights, step);
        weights->peak_number += (step->flags & STEP_OPENS_WINDOW) ||
                                (step->flags & STEP_ADDS_BLOCK && step->flags & STEP_PEAK_OF_ALL);
    }
}

struct stack_weights *stack_weights_new(struct stream *stream)
{
    struct stack_weights *weights = g_new0(struct stack_weights, 1);
    weights->stream = stream;
    weights->slicing = SLICING_BEFORE_WINDOW;
    weights->trace = stream_trace(stream);
    site_table_init(&weights->stacks, sizeof(struct stack_measures));
    stream_add_consumer_of(stream, OF_HEAP_BY_STACK, follow_steps, weights);
    return weights;
}

void stack_weights_free(struct stack_weights *weights)
{
    site_table_clear(&weights->stacks);
    g_free(weights);
}

const struct site_table *stack_weights_stacks(const struct stack_weights *weights)
{
    return &weights->stacks;
}

unsigned stack_weights_slices(const struct stack_weights *weights, unsigned index)
{
    return ((const struct stack_measures *)site_table_at(&weights->stacks, index))->slices;
}

static uint32_t blocks_at_peak(const struct stack_weights *weights,
                               const struct stack_measures *stack)
{
    return stack->saved_at == weights->peak_number ? stack->at_peak : stack->held;
}

struct flow *stack_weights_flows(const struct stack_weights *weights)
{
    struct flow *flows = g_new0(struct flow, weights->trace->stacks.count);
    for (unsigned i = 0; i < site_table_count(&weights->stacks); i++) {
        const struct stack_measures *stack = site_table_at(&weights->stacks, i);
        flows[site_table_stack_at(&weights->stacks, i)] =
            flow_of_stack(stack->sizes, (uint64_t)stack->sums[BLOCKS],
                          blocks_at_peak(weights, stack), stack->left_over);
    }
    return flows;
}

static double measure_of(const struct stack_weights *weights, unsigned index, enum measure measure)
{
    const struct stack_measures *stack = site_table_at(&weights->stacks, index);
    if (measure < AT_PEAK)
        return stack->sums[measure];
    double mean_size = stack->sums[BYTES] / MAX(stack->sums[BLOCKS], 1);
    return mean_size * (measure == AT_PEAK ? blocks_at_peak(weights, stack) : stack->left_over);
}

float *stack_weights_by_node(const struct stack_weights *weights)
{
    const struct site_table *stacks = &weights->stacks;
    float *by_node = g_new0(float, weights->trace->stacks.count);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double all = 0;
        for (unsigned i = 0; i < site_table_count(stacks); i++)
            all += measure_of(weights, i, measure);
        for (unsigned i = 0; all > 0 && i < site_table_count(stacks); i++)
            by_node[site_table_stack_at(stacks, i)] +=
                (float)(measure_of(weights, i, measure) / all);
    }
    for (uint32_t stack = weights->trace->stacks.count - 1; stack != NO_STACK; stack--)
        by_node[trace_stack(weights->trace, stack).caller] += by_node[stack];
    return by_node;
}
