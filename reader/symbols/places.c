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
        .function_offset = symbol->function_offset ? symbol->function_offset : frame->offset,
        .inlined = walk->location + 1 < symbol->count,
    };
    if (++walk->location == symbol->count)
        walk->frame = NO_ID;
    return true;
}

bool place_is_marker(const struct place *place)
{
    return place->frame->kind != FRAME_RETURN && place->frame->kind != FRAME_EXACT;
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
    if (!place->module)
        return g_strdup_printf("0x%" PRIx64, place->function_offset);
    return g_strdup_printf("%s+0x%" PRIx64, path_last_component(place->module->path),
                           place->function_offset);
}
