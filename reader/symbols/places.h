/* Stacks as people read them: one place for each function, inlined ones included. */
#pragma once

#include "reader/symbols/symbols.h"

/* Its pointers last as long as the trace. */
struct place {
    const struct frame *frame;
    const struct module *module; /* or NULL */
    struct location location;
    uint64_t function_offset; /* the start of the enclosing function, or else the call's offset */
    bool inlined;             /* into the next place */
};

struct place_walk {
    const struct trace *trace;
    struct symbols *symbols;
    uint32_t frame;    /* or NO_ID between frames */
    uint32_t location; /* the next one within the frame */
    uint32_t callers;  /* the stack that is left */
};

struct place_walk places_of_stack(const struct trace *trace, struct symbols *symbols,
                                  uint32_t stack);
struct place_walk places_of_frame(const struct trace *trace, struct symbols *symbols,
                                  uint32_t frame);

/* Gives the places innermost first. Frames are looked up only as they are reached. */
bool next_place(struct place_walk *walk, struct place *place);

/* A marker stands where frames are missing. */
bool place_is_marker(const struct place *place);

/* Whether any function may be behind it: it is V8's or the JVM's interpreter, or generated code
 * without a name. */
bool place_hides_function(const struct place *place);

/* "module+0xOFFSET" of the frame's own instruction, for addr2line. The caller frees the result. */
char *place_call_name(const struct place *place);

/* The offset, if `text` is "module+0xOFFSET" for this module; else 0. */
uint64_t offset_in_module(const struct module *module, const char *text);

/* Whether `text` is "module+0xOFFSET" of any address in the function that encloses the place. */
bool place_function_holds(const struct place *place, struct symbols *symbols, const char *text);

/* The function's name; else "module+0xOFFSET" of its start, which is the same for every place
 * within it; or a marker's words in brackets. Raw text, which the caller frees. */
char *place_function_name(const struct place *place);
