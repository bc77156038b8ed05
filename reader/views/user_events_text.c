#include <inttypes.h>

#include "reader/views/user_events.h"

/* With the fewest digits that give the same number back. */
static void print_double(struct output *out, double number)
{
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], number), NULL) == number)
            break;
    output_text(out, text);
}

void print_number_field(struct output *out, const struct field_value *value)
{
    if (value->type == FIELD_INT)
        output_signed(out, value->integer);
    else if (value->type == FIELD_UINT)
        output_unsigned(out, value->natural);
    else
        print_double(out, value->real);
}

static void print_hex(struct output *out, const char *prefix, const uint8_t *bytes, size_t size)
{
    g_autofree char *hex = bytes_as_hex(bytes, size);
    output_text(out, prefix);
    output_text(out, hex);
}

static void print_quoted(struct output *out, const char *raw)
{
    output_char(out, '"');
    output_safe(out, raw);
    output_char(out, '"');
}

void print_fields(struct output *out, const struct trace *trace, const struct payload *payload)
{
    struct field_walk walk = fields_of(trace, payload);
    for (struct field_value value; next_field(&walk, &value);) {
        output_char(out, ' ');
        output_safe(out, value.name);
        output_char(out, '=');
        if (value.type == FIELD_STRING)
            print_quoted(out, value.string);
        else if (value.type == FIELD_BYTES)
            print_hex(out, "0x", value.bytes, value.size);
        else
            print_number_field(out, &value);
    }
}

static void print_context(struct output *out, const struct span_context *context)
{
    print_hex(out, "trace ", context->trace_id, sizeof context->trace_id);
    print_hex(out, " span ", context->span_id, sizeof context->span_id);
    if (span_context_has_parent(context))
        print_hex(out, " parent ", context->parent_id, sizeof context->parent_id);
}

static void print_task(struct output *out, const struct event *event)
{
    if (event_has_name(event))
        output_char(out, ' ');
    if (event->task.id)
        output_printf(out, "#%" PRIu64, event->task.id);
    else
        output_text(out, "none");
    if (event->task.other && task_event_role(event))
        output_printf(out, " %s #%" PRIu64, task_event_role(event), event->task.other);
}

static void print_words(struct output *out, const struct event *event)
{
    if (event->kind == EVENT_COUNTER) {
        output_text(out, " = ");
        output_signed(out, event->counter.value);
        if (event->flags & EVENT_ADDED)
            output_printf(out, " (%+" PRId64 ")", event->counter.added);
    } else if (event->kind == EVENT_HEAP_ALLOC) {
        output_printf(out, " 0x%" PRIx64 " %" PRIu64 " B", event->block.address, event->block.size);
    } else if (event->kind == EVENT_HEAP_FREE) {
        output_printf(out, " 0x%" PRIx64, event->block.address);
    } else if (event_is_of_task(event)) {
        print_task(out, event);
    }
}

void print_user_event(struct output *out, const struct trace *trace, const struct event *event)
{
    const struct payload *payload = event->payload;
    if (event_has_name(event))
        output_safe(out, trace_name(trace, event->name_id)->text);
    print_words(out, event);
    if (event_text_role(event) && payload_text(payload)) {
        output_spaces(out, event_is_of_task(event));
        print_quoted(out, payload_text(payload));
    }
    if (event->kind == EVENT_SPAN_CONTEXT && payload_context(payload))
        print_context(out, payload_context(payload));
    print_fields(out, trace, payload);
    if (payload && payload->has_clock)
        output_printf(out, " (own clock: %" PRIu64 " ns)", payload->clock_ns);
}
