#include "reader/sources/ledger/heap_lines.h"

#include <stdlib.h>

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/model/call_tree.h"

GArray *heap_lines_new(void)
{
    return g_array_new(false, false, sizeof(struct heap_line));
}

static struct heap_line *line_at(const GArray *lines, guint index)
{
    return &g_array_index(lines, struct heap_line, index);
}

struct amount heap_lines_sum(const GArray *lines)
{
    struct amount sum = {0};
    for (guint i = 0; i < lines->len; i++)
        amount_add(&sum, line_at(lines, i)->amount);
    return sum;
}

static int compare_lines(const void *left, const void *right)
{
    const struct heap_line *a = left;
    const struct heap_line *b = right;
    if (a->stack != b->stack)
        return larger_first(b->stack, a->stack);
    if (a->size != b->size)
        return larger_first(b->size, a->size);
    return a->flags != b->flags ? a->flags - b->flags : a->call - b->call;
}

static void join_lines(void *kept, const void *repeat)
{
    amount_add(&((struct heap_line *)kept)->amount, ((const struct heap_line *)repeat)->amount);
}

void heap_lines_settle(GArray *lines)
{
    array_sort_unique(lines, compare_lines, join_lines);
}

static struct heap_line *find_line(const GArray *lines, const struct heap_line *like)
{
    return lines->len ? bsearch(like, lines->data, lines->len, sizeof *like, compare_lines) : NULL;
}

void heap_lines_lower_to(GArray *lines, const GArray *other)
{
    for (guint i = 0; i < lines->len; i++) {
        struct heap_line *line = line_at(lines, i);
        const struct heap_line *same = find_line(other, line);
        if (!same || same->amount.bytes < line->amount.bytes)
            line->amount = same ? same->amount : (struct amount){0};
    }
}

GArray *heap_lines_by_stack(const GArray *lines)
{
    GArray *sums = heap_lines_new();
    for (guint i = 0; i < lines->len; i++) {
        struct heap_line line = {line_at(lines, i)->stack, LEDGER_LACKS_SIZE,
                                 .amount = line_at(lines, i)->amount};
        g_array_append_val(sums, line);
    }
    heap_lines_settle(sums);
    return sums;
}

void heap_lines_fill_in(GArray *largest, const GArray *before, uint64_t largest_unnamed)
{
    struct heap_line *rest =
        find_line(largest, &(struct heap_line){NO_STACK, .flags = LEDGER_LACKS_SIZE});
    g_autoptr(GArray) kept = heap_lines_new();
    for (guint i = 0; rest && i < before->len; i++) {
        const struct heap_line *line = line_at(before, i);
        if (line->amount.bytes > MIN(largest_unnamed, rest->amount.bytes) ||
            line->amount.blocks > rest->amount.blocks || find_line(largest, line))
            continue;
        amount_subtract(&rest->amount, line->amount);
        g_array_append_vals(kept, line, 1);
    }
    g_array_append_vals(largest, kept->data, kept->len);
    heap_lines_settle(largest);
}

void heap_line_add_event(const struct heap_line *line, const struct event *pattern, GArray *events)
{
    struct event event = *pattern;
    event.stack = line->stack;
    event.call = line->call;
    event.flags |= line->flags;
    event.ledger.size = line->size;
    event_set_ledger_amount(&event, line->amount);
    g_array_append_val(events, event);
}

static void add_changes(const GArray *before, const GArray *after, const struct event *pattern,
                        GArray *events, bool wants_falls)
{
    for (guint old = 0, new = 0; old < before->len || new < after->len;) {
        int order = new == after->len ? -1 : 1;
        if (old < before->len && new < after->len)
            order = compare_lines(line_at(before, old), line_at(after, new));
        struct heap_line change = *(order < 0 ? line_at(before, old) : line_at(after, new));
        struct amount from = order <= 0 ? line_at(before, old++)->amount : (struct amount){0};
        struct amount to = order >= 0 ? line_at(after, new ++)->amount : (struct amount){0};
        bool falls = to.bytes < from.bytes || (to.bytes == from.bytes && to.blocks < from.blocks);
        change.amount = falls ? from : to;
        amount_subtract(&change.amount, falls ? to : from);
        change.flags |= falls ? LEDGER_FALLS : 0;
        if (falls == wants_falls && (change.amount.bytes || change.amount.blocks))
            heap_line_add_event(&change, pattern, events);
    }
}

void heap_lines_add_changes(const GArray *before, const GArray *after, const struct event *pattern,
                            GArray *events)
{
    add_changes(before, after, pattern, events, true);
    add_changes(before, after, pattern, events, false);
}
