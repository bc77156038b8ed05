#include "reader/analyses/history/stack_weights.h"

#include "reader/analyses/history/slicing.h"

enum { BLOCKS, BYTES, HIGHEST, LEFT_OVER, OTHER_EVENTS, MAPPED, MEASURE_COUNT };

/* They only rank, so floats will do, and take half the room. */
struct stack_measures {
    float values[MEASURE_COUNT];
    float held;
    uint16_t slices, last_slice;
};

struct stack_weights {
    const struct stream *stream;
    const struct trace *trace;
    struct slicing slicing;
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
    return stack;
}

static void count_removal(struct stack_weights *weights, const struct step *step)
{
    struct stack_measures *stack = touch(weights, step->released.stack, step->event->time_ns);
    stack->held -= (float)step->removed.bytes;
    if (step_is_left_over(step))
        stack->values[LEFT_OVER] += (float)step->removed.bytes;
}

static void count_event(struct stack_weights *weights, const struct step *step)
{
    struct stack_measures *stack = touch(weights, step->event->stack, step->event->time_ns);
    if (step->flags & STEP_ADDS_BLOCK) {
        stack->held += (float)step->added.bytes;
        stack->values[BLOCKS] += (float)step->added.blocks;
        stack->values[BYTES] += (float)step->added.bytes;
        stack->values[HIGHEST] = MAX(stack->values[HIGHEST], stack->held);
    } else if (step->flags & STEP_ADDS_MAPPING) {
        stack->values[MAPPED] += (float)step->added.bytes;
    } else if (!event_is_heap_call(step->event)) {
        stack->values[OTHER_EVENTS]++;
    }
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_BLOCK)
            count_removal(state, step);
        if (step->event->stack != NO_STACK)
            count_event(state, step);
    }
}

struct stack_weights *stack_weights_new(struct stream *stream)
{
    struct stack_weights *weights = g_new(struct stack_weights, 1);
    weights->stream = stream;
    weights->slicing = SLICING_BEFORE_WINDOW;
    weights->trace = stream_trace(stream);
    site_table_init(&weights->stacks, sizeof(struct stack_measures));
    stream_add_consumer_of(stream, OF_HEAP, follow_steps, weights);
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

float *stack_weights_by_node(const struct stack_weights *weights)
{
    const struct site_table *stacks = &weights->stacks;
    float *by_node = g_new0(float, weights->trace->stacks.count);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        double all = 0;
        for (unsigned i = 0; i < site_table_count(stacks); i++)
            all += ((const struct stack_measures *)site_table_at(stacks, i))->values[measure];
        for (unsigned i = 0; all > 0 && i < site_table_count(stacks); i++)
            by_node[site_table_stack_at(stacks, i)] +=
                (float)(((const struct stack_measures *)site_table_at(stacks, i))->values[measure] /
                        all);
    }
    for (uint32_t stack = weights->trace->stacks.count - 1; stack != NO_STACK; stack--)
        by_node[trace_stack(weights->trace, stack).caller] += by_node[stack];
    return by_node;
}
