#include "reader/symbols/places.h"

#include <inttypes.h>

#include "reader/base/text.h"

struct place_walk places_of_stack(const struct trace *trace, struct symbols *symbols,
                                  uint32_t stack)
{
    return (struct place_walk){trace, symbols, .frame = NO_ID, .callers = stack};
}

struct place_walk places_of_frame(const struct trace *trace, struct symbols *symbols,
                                  uint32_t frame)
{
    return (struct place_walk){trace, symbols, .frame = frame, .callers = NO_STACK};
}

bool next_place(struct place_walk *walk, struct place *place)
{
    if (walk->frame == NO_ID) {
        if (walk->callers == NO_STACK)
            return false;
        struct stack_node node = trace_stack(walk->trace, walk->callers);
        walk->frame = node.frame;
        walk->location = 0;
        walk->callers = node.caller;
    }
    const struct frame *frame = trace_frame(walk->trace, walk->frame);
    const struct symbol *symbol = symbols_of(walk->symbols, walk->frame);
    *place = (struct place){
        .frame = frame,
        .module = frame->module == NO_ID ? NULL : trace_module(walk->trace, frame->module),
        .location = symbol->locations[walk->location],
        .function_offset =
            symbol->function_offset ? symbol->function_offset : frame_call_offset(frame),
        .inlined = walk->location + 1 < symbol->count,
    };
    if (++walk->location == symbol->count)
        walk->frame = NO_ID;
    return true;
}

bool place_is_marker(const struct place *place)
{
    return frame_kind_is_marker(place->frame->kind);
}

bool place_hides_function(const struct place *place)
{
    const char *name = place->location.function;
    if (place->frame->kind == FRAME_GENERATED && (!name || g_str_equal(name, "Interpreter")))
        return true;
    return name && g_str_has_suffix(name, "InterpreterEntryTrampoline");
}

static char *offset_name(const struct place *place, uint64_t offset)
{
    if (!place->module)
        return g_strdup_printf("0x%" PRIx64, offset);
    return g_strdup_printf("%s+0x%" PRIx64, path_last_component(place->module->path), offset);
}

char *place_call_name(const struct place *place)
{
    return offset_name(place, frame_call_offset(place->frame));
}

uint64_t offset_in_module(const struct module *module, const char *text)
{
    const char *name = path_last_component(module->path);
    guint64 offset;
    if (!g_str_has_prefix(text, name) || !g_str_has_prefix(text + strlen(name), "+0x") ||
        !g_ascii_string_to_unsigned(text + strlen(name) + strlen("+0x"), 16, 0, UINT64_MAX, &offset,
                                    NULL))
        return 0;
    return offset;
}

bool place_function_holds(const struct place *place, struct symbols *symbols, const char *text)
{
    uint64_t offset = frame_is_in_file(place->frame) ? offset_in_module(place->module, text) : 0;
    if (!offset || offset < place->function_offset)
        return false;
    if (offset <= frame_call_offset(place->frame))
        return true;
    /* A frame knows where its function starts, but only the file knows where that ends. */
    g_autofree struct symbol *symbol = symbols_at(symbols, place->module, offset);
    return symbol->function_offset == place->function_offset;
}

char *place_function_name(const struct place *place)
{
    if (place->frame->kind == FRAME_CUT)
        return g_strdup("[stack cut at the depth limit]");
    if (place->frame->kind == FRAME_NO_UNWIND)
        return g_strdup("[no unwind data beyond here]");
    if (place_is_marker(place))
        return g_strdup("[unknown frame]");
    if (place->location.function)
        return g_strdup(place->location.function);
    return offset_name(place, place->function_offset);
}
