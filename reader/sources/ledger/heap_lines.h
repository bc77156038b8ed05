/* A heap as amounts by stack and size, and the events that lead from one such heap to the next. */
#pragma once

#include <glib.h>

#include "reader/model/ledger.h"

struct heap_line {
    uint32_t stack;
    uint8_t flags; /* LEDGER_LACKS_SIZE or LEDGER_OF_RANGE */
    uint64_t size;
    struct amount amount;
    uint8_t call; /* enum trace_call; CALL_NONE where that is not known */
};

/* An array of struct heap_line, in any order. Several may be for the same blocks. */
GArray *heap_lines_new(void);
struct amount heap_lines_sum(const GArray *lines);

/* Sorts them by stack, and leaves one for each kind of block. */
void heap_lines_settle(GArray *lines);

/* Leaves each line no more than the other heap has of it. Both are settled. */
void heap_lines_lower_to(GArray *lines, const GArray *other);

/* A new, settled array with one line for each stack, without a size. */
GArray *heap_lines_by_stack(const GArray *lines);

/* `largest` has a moment's largest stacks, and the rest under no stack. Gives that rest, as far as
 * it goes, to the other stacks of `before` that had at most `largest_unnamed`. Both are by stack.
 */
void heap_lines_fill_in(GArray *largest, const GArray *before, uint64_t largest_unnamed);

/* Appends to `events` a copy of `pattern` that gives the line. */
void heap_line_add_event(const struct heap_line *line, const struct event *pattern, GArray *events);

/* The same for each change between two settled heaps. The falls come first, so that the sum never
 * passes both ends. */
void heap_lines_add_changes(const GArray *before, const GArray *after, const struct event *pattern,
                            GArray *events);
