#include "reader/views/stacks.h"

#include <inttypes.h>

#include "reader/base/containers.h"

enum { STACK_INDENT = 8 };

struct stack_printer {
    const struct trace *trace;
    struct symbols *symbols;
    GPtrArray *as_text, *as_json; /* char, by frame; NULL until it is needed */
    struct output *scratch;
};

typedef void place_renderer(struct output *out, const struct place *place);

struct stack_printer *stack_printer_new(const struct trace *trace, struct symbols *symbols)
{
    struct stack_printer *printer = g_new(struct stack_printer, 1);
    *printer = (struct stack_printer){
        .trace = trace,
        .symbols = symbols,
        .as_text = g_ptr_array_new_with_free_func(g_free),
        .as_json = g_ptr_array_new_with_free_func(g_free),
        .scratch = output_new_in_memory(),
    };
    return printer;
}

void stack_printer_free(struct stack_printer *printer)
{
    g_ptr_array_unref(printer->as_text);
    g_ptr_array_unref(printer->as_json);
    output_free(printer->scratch);
    g_free(printer);
}

static const char *rendered_frame(struct stack_printer *printer, GPtrArray *cache,
                                  place_renderer *render, uint32_t frame)
{
    if (!*table_slot(cache, frame)) {
        struct place_walk walk = places_of_frame(printer->trace, printer->symbols, frame);
        for (struct place place; next_place(&walk, &place);)
            render(printer->scratch, &place);
        cache->pdata[frame] = output_take_text(printer->scratch);
    }
    return cache->pdata[frame];
}

static void print_module_offset(struct output *out, const struct place *place)
{
    g_autofree char *name = place_call_name(place);
    output_safe(out, name);
}

static void render_as_text(struct output *out, const struct place *place)
{
    const struct location *location = &place->location;
    output_spaces(out, STACK_INDENT);
    output_style(out, place_is_marker(place) ? STYLE_WARNING : STYLE_CODE);
    if (location->function || place_is_marker(place)) {
        g_autofree char *name = place_function_name(place);
        output_safe(out, name);
    } else {
        print_module_offset(out, place);
    }
    output_style(out, STYLE_PLAIN);

    if (location->file) {
        output_text(out, " at ");
        output_safe(out, location->file);
        if (location->line)
            output_printf(out, ":%" PRIu32, location->line);
    } else if (location->function) {
        output_text(out, " in ");
        print_module_offset(out, place);
    }
    output_text(out, place->inlined ? " (inlined)\n" : "\n");
}

void print_stack_start(struct stack_printer *printer, struct output *out, uint32_t stack,
                       unsigned frames)
{
    printer->scratch->colour = out->colour;
    unsigned depth = 0;
    for (; stack != NO_STACK; depth++) {
        struct stack_node node = trace_stack(printer->trace, stack);
        if (depth < frames)
            output_text(out, rendered_frame(printer, printer->as_text, render_as_text, node.frame));
        stack = node.caller;
    }
    if (depth <= frames)
        return;
    output_styled_printf(out, STYLE_FAINT, "%*s... %u more", STACK_INDENT, "", depth - frames);
    output_char(out, '\n');
}

void print_stack(struct stack_printer *printer, struct output *out, uint32_t stack)
{
    print_stack_start(printer, out, stack, UINT_MAX);
}

static const char *marker_name(enum frame_kind kind)
{
    if (kind == FRAME_CUT)
        return "cut";
    return kind == FRAME_NO_UNWIND ? "no_unwind" : "unknown";
}

static void render_as_json(struct output *out, const struct place *place)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "function", place->location.function);
    json_string(&json, "file", place->location.file);
    json_unsigned_or_null(&json, "line", place->location.line, place->location.line);
    json_string(&json, "module", place->module ? place->module->path : NULL);
    if (frame_has_address(place->frame))
        json_address(&json, "offset", place->frame->offset);
    else
        json_null(&json, "offset");
    json_string(&json, "build_id", place->module ? place->module->build_id : NULL);
    if (place_is_marker(place))
        json_string(&json, "marker", marker_name(place->frame->kind));
    if (place->inlined)
        json_bool(&json, "inlined", true);
    json_close(&json, '}');
    if (place->inlined)
        output_text(out, ", ");
}

void json_stack(struct stack_printer *printer, struct json *json, uint32_t stack)
{
    json_open(json, "stack", '[');
    while (stack != NO_STACK) {
        struct stack_node node = trace_stack(printer->trace, stack);
        json_key(json, NULL);
        output_text(json->out,
                    rendered_frame(printer, printer->as_json, render_as_json, node.frame));
        stack = node.caller;
    }
    json_close(json, ']');
}
