#include <math.h>

#include "reader/views/user_events.h"

static void json_hex(struct json *json, const char *key, const uint8_t *bytes, size_t size)
{
    g_autofree char *hex = bytes_as_hex(bytes, size);
    json_string(json, key, hex);
}

static void write_value(struct output *out, const struct field_value *value)
{
    if (value->type == FIELD_STRING)
        json_quote(out, value->string);
    else if (value->type == FIELD_BYTES)
        json_hex(&(struct json){.out = out}, NULL, value->bytes, value->size);
    else if (value->type == FIELD_DOUBLE && !isfinite(value->real))
        output_text(out, "null");
    else
        print_number_field(out, value);
}

void json_field(struct json *json, const struct field_value *value)
{
    json_string(json, NULL, value->name);
    output_text(json->out, ": ");
    write_value(json->out, value);
}

void json_fields(struct json *json, const struct trace *trace, const struct payload *payload)
{
    struct field_walk walk = fields_of(trace, payload);
    for (struct field_value value; next_field(&walk, &value);)
        json_field(json, &value);
}

void json_span_context(struct json *json, const struct span_context *context)
{
    json_hex(json, "trace_id", context->trace_id, sizeof context->trace_id);
    json_hex(json, "span_id", context->span_id, sizeof context->span_id);
    if (span_context_has_parent(context))
        json_hex(json, "parent_id", context->parent_id, sizeof context->parent_id);
    else
        json_null(json, "parent_id");
    json_unsigned(json, "trace_flags", context->flags);
}

static void write_name(struct json *json, const struct event *event, const struct name *name)
{
    const char *key = "name";
    if (event->kind == EVENT_TASK_CREATE)
        key = "kind";
    else if (event_is_of_named_heap(event))
        key = "heap";
    json_string(json, key, name->text);
    if (name->category != CATEGORY_PROGRAM)
        json_string(json, "category", name_category_name(name->category));
}

static void write_task(struct json *json, const struct event *event)
{
    const char *role = task_event_role(event);
    json_unsigned_or_null(json, "task", event->task.id, event->task.id);
    if (role)
        json_unsigned_or_null(json, role, event->task.other, event->task.other);
}

static void write_words(struct json *json, const struct event *event)
{
    if (event->kind == EVENT_COUNTER) {
        json_signed(json, "value", event->counter.value);
        if (event->flags & EVENT_ADDED)
            json_signed(json, "added", event->counter.added);
    } else if (event->kind == EVENT_HEAP_ALLOC) {
        json_address(json, "address", event->block.address);
        json_unsigned(json, "size", event->block.size);
    } else if (event->kind == EVENT_HEAP_FREE) {
        json_address(json, "address", event->block.address);
    } else if (event_is_of_task(event)) {
        write_task(json, event);
    }
}

static void write_payload(struct json *json, const struct trace *trace, const struct event *event)
{
    const struct payload *payload = event->payload;
    if (event_text_role(event))
        json_string(json, event_text_role(event), payload_text(payload));
    if (event->kind == EVENT_SPAN_CONTEXT && payload_context(payload))
        json_span_context(json, payload_context(payload));
    if (event->kind == EVENT_CUSTOM || payload_has_fields(payload)) {
        json_open(json, "fields", '{');
        json_fields(json, trace, payload);
        json_close(json, '}');
    }
    if (payload && payload->has_clock)
        json_unsigned(json, "clock_ns", payload->clock_ns);
}

void json_user_event(struct json *json, const struct trace *trace, const struct event *event)
{
    if (event_has_name(event))
        write_name(json, event, trace_name(trace, event->name_id));
    write_words(json, event);
    write_payload(json, trace, event);
}
