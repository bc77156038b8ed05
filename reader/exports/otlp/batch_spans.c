#include "reader/exports/otlp/batch.h"

enum {
    SPAN_TRACE_ID = 1,
    SPAN_ID = 2,
    SPAN_PARENT_ID = 4,
    SPAN_NAME = 5,
    SPAN_KIND = 6,
    SPAN_START = 7,
    SPAN_END = 8,
    SPAN_ATTRIBUTE = 9,
    SPAN_FLAGS = 16,
};
enum { KIND_INTERNAL = 1, W3C_SAMPLED = 1 };

/* A span is in the trace of the nearest span around it that has a context, or else in that of the
 * outermost. Its `data` points to that one, which cannot change while it is open. */
static const struct span *head_of(const struct span *span)
{
    return span->has_context || !span->data ? span : span->data;
}

void otlp_place_span(G_GNUC_UNUSED void *state, struct span *span)
{
    span->data = span->parent ? (void *)head_of(span->parent) : NULL;
}

static void derive_id(uint8_t *id, const struct trace *trace, const struct span *span,
                      uint64_t number)
{
    uint64_t value = otlp_derived_id(trace, trace_process(trace, span->process), number);
    value = GUINT64_TO_BE(value);
    memcpy(id, &value, sizeof value);
}

static void find_span_id(uint8_t *id, const struct trace *trace, const struct span *span)
{
    if (span->has_context)
        memcpy(id, span->context.span_id, sizeof span->context.span_id);
    else
        derive_id(id, trace, span, span->id);
}

static struct span_context context_of(const struct trace *trace, const struct span *span)
{
    const struct span *head = head_of(span);
    struct span_context context = {.flags = W3C_SAMPLED};
    if (head->has_context) {
        context = head->context;
    } else {
        derive_id(context.trace_id, trace, head, ~head->id);
        derive_id(context.trace_id + sizeof(uint64_t), trace, head, head->id);
    }
    find_span_id(context.span_id, trace, span);
    if (span != head)
        find_span_id(context.parent_id, trace, span->parent);
    return context;
}

static void put_field(struct otlp_message *message, const struct field_value *value)
{
    if (value->type == FIELD_INT) {
        otlp_int_attribute(message, SPAN_ATTRIBUTE, value->name, value->integer);
    } else if (value->type == FIELD_UINT) {
        otlp_unsigned_attribute(message, SPAN_ATTRIBUTE, value->name, value->natural);
    } else if (value->type == FIELD_STRING) {
        otlp_string_attribute(message, SPAN_ATTRIBUTE, value->name, value->string);
    } else {
        otlp_open_attribute(message, SPAN_ATTRIBUTE, value->name);
        if (value->type == FIELD_BYTES)
            otlp_bytes(message, ANY_BYTES, "bytesValue", value->bytes, value->size);
        else
            otlp_double(message, ANY_DOUBLE, "doubleValue", value->real);
        otlp_close_attribute(message);
    }
}

static bool has_field(const struct trace *trace, const struct payload *payload, const char *name)
{
    struct field_walk walk = fields_of(trace, payload);
    for (struct field_value value; next_field(&walk, &value);)
        if (g_str_equal(value.name, name))
            return true;
    return false;
}

static bool is_our_attribute(const char *name)
{
    return g_str_has_prefix(name, "libtrace.") || g_str_equal(name, "thread.id") ||
           g_str_equal(name, "thread.name");
}

/* A name may occur only once, so those that `later` has too are left to that. */
static void put_fields(struct otlp_batch *batch, const struct payload *payload,
                       const struct payload *later)
{
    struct field_walk walk = fields_of(batch->trace, payload);
    for (struct field_value value; next_field(&walk, &value);)
        if (!is_our_attribute(value.name) && !has_field(batch->trace, later, value.name))
            put_field(&batch->message, &value);
}

static void put_attributes(struct otlp_batch *batch, const struct span *span)
{
    struct otlp_message *message = &batch->message;
    const struct thread *thread = trace_thread(batch->trace, span->thread);
    const char *thread_name = trace_thread_name(batch->trace, thread);
    otlp_open_list(message, "attributes");
    otlp_int_attribute(message, SPAN_ATTRIBUTE, "thread.id", thread->tid);
    if (*thread_name)
        otlp_string_attribute(message, SPAN_ATTRIBUTE, "thread.name", thread_name);
    if (span->task)
        otlp_unsigned_attribute(message, SPAN_ATTRIBUTE, "libtrace.task", span->task);
    if (span->cut != SPAN_WHOLE) {
        otlp_string_attribute(message, SPAN_ATTRIBUTE, "libtrace.cut", span_cut_name(span->cut));
    } else if (span->counts_every_call) {
        otlp_unsigned_attribute(message, SPAN_ATTRIBUTE, "libtrace.allocations", span->allocations);
        otlp_unsigned_attribute(message, SPAN_ATTRIBUTE, "libtrace.bytes_allocated",
                                span->bytes_allocated);
    }
    put_fields(batch, span->begin_payload, span->end_payload);
    put_fields(batch, span->end_payload, NULL);
    otlp_close_list(message);
}

void otlp_add_span(struct otlp_batch *batch, const struct span *span)
{
    struct otlp_message *message = &batch->message;
    const struct trace *trace = batch->trace;
    struct span_context context = context_of(trace, span);
    /* Its duration holds even if the wall clock was set meanwhile. */
    uint64_t start_ns = (uint64_t)trace_wall_ns(trace, span->begin_ns);
    uint64_t end_ns = start_ns + (span->end_ns - span->begin_ns);

    otlp_batch_enter(batch, trace_process(trace, span->process));
    otlp_open(message, OTLP_ITEM, NULL);
    otlp_id(message, SPAN_TRACE_ID, "traceId", context.trace_id, sizeof context.trace_id);
    otlp_id(message, SPAN_ID, "spanId", context.span_id, sizeof context.span_id);
    if (span_context_has_parent(&context))
        otlp_id(message, SPAN_PARENT_ID, "parentSpanId", context.parent_id,
                sizeof context.parent_id);
    otlp_fixed32(message, SPAN_FLAGS, "flags", context.flags);
    otlp_string(message, SPAN_NAME, "name", trace_name(trace, span->name)->text);
    otlp_enum(message, SPAN_KIND, "kind", KIND_INTERNAL);
    otlp_fixed64(message, SPAN_START, "startTimeUnixNano", start_ns);
    otlp_fixed64(message, SPAN_END, "endTimeUnixNano", end_ns);
    put_attributes(batch, span);
    otlp_close(message);
    batch->items++;
}
