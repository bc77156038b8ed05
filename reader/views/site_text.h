/* Sites, their callers and their wrappers as text, for every view that lists them. */
#pragma once

#include "reader/analyses/call_sites.h"
#include "reader/analyses/site_groups.h"
#include "reader/views/headings.h"

/* `top` is 0 for all. */
static inline unsigned rows_to_show(uint64_t top, unsigned count)
{
    return top && top < count ? (unsigned)top : count;
}

/* Share, bytes and count: the columns that start a row. */
enum { AMOUNT_COLUMNS = 31 };
void print_amount(struct output *out, struct amount amount, struct amount whole,
                  enum amount_order order);

/* "function file:line" within `columns`, without a newline. Code that has no line is given with its
 * module. NULL stands for no stack. Returns the columns that it took. */
size_t print_code(struct output *out, const struct code *code, enum style style, size_t columns);

/* The same in a stack, where the module is left out if it is that of the code `above`. */
size_t print_code_after(struct output *out, const struct code *code, const struct code *above,
                        enum style style, size_t columns);

/* A heading and the `top` largest call sites (0 for all), one on a line, out of an array of struct
 * site. Prints nothing if none has a stack. */
void print_top_call_sites(struct output *out, const char *title, const GArray *sites,
                          enum amount_order order, struct folding *folding, uint64_t top);

/* The largest sites of a profile of unreachable_metric, and of its unjoined threads. */
void print_top_losses(struct output *out, const struct profile *profile, struct folding *folding,
                      uint64_t top);

/* Says why the leaks are less than the summary's "Still allocated", if they are. */
void print_leaks_set_apart(struct output *out, const struct profile *profile);

/* Names the wrappers that have been folded, if any. */
void print_folded_wrappers(struct output *out, struct folding *folding);

/* Adds a remark to a line of which `used` columns are taken, if it fits. */
void end_line_with(struct output *out, size_t used, const char *raw);
