/* Stacks as text and as JSON. */
#pragma once

#include "reader/base/json.h"
#include "reader/symbols/places.h"

/* Renders each frame once, since a dump repeats the same few thousand frames. */
struct stack_printer;

struct stack_printer *stack_printer_new(const struct trace *trace, struct symbols *symbols);
void stack_printer_free(struct stack_printer *printer);

/* An indented line for each function, innermost first. */
void print_stack(struct stack_printer *printer, struct output *out, uint32_t stack);

/* The same for its innermost frames, and a line that counts the rest. */
void print_stack_start(struct stack_printer *printer, struct output *out, uint32_t stack,
                       unsigned frames);

/* The key "stack": an array with an object for each function, innermost first. */
void json_stack(struct stack_printer *printer, struct json *json, uint32_t stack);
