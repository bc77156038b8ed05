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

void heap_lines_lower_to(GArray *lines, const GArray *other)
{
    for (guint i = 0; i < lines->len; i++) {
        struct heap_line *line = line_at(lines, i);
        const struct heap_line *same =
            other->len ? bsearch(line, other->data, other->len, sizeof *line, compare_lines) : NULL;
        if (!same || same->amount.bytes < line->amount.bytes)
            line->amount = same ? same->amount : (struct amount){0};
    }
}

static struct heap_line *find_sizeless(const GArray *lines, uint32_t stack)
{
    struct heap_line key = {.stack = stack, .flags = LEDGER_LACKS_SIZE};
    return lines->len ? bsearch(&key, lines->data, lines->len, sizeof key, compare_lines) : NULL;
}

void heap_lines_fill_in(GArray *largest, const GArray *before, uint64_t largest_unnamed)
{
    g_autoptr(GArray) kept = heap_lines_new();
    for (guint first = 0, end; first < before->len; first = end) {
        uint32_t stack = line_at(before, first)->stack;
        struct amount held = {0};
        for (end = first; end < before->len && line_at(before, end)->stack == stack; end++)
            amount_add(&held, line_at(before, end)->amount);
        struct heap_line *named = find_sizeless(largest, stack);
        if (named ? named->amount.bytes != held.bytes : held.bytes > largest_unnamed)
            continue;
        g_array_append_vals(kept, line_at(before, first), end - first);
        struct heap_line *taken_from = named ? named : find_sizeless(largest, NO_STACK);
        if (taken_from && taken_from->amount.bytes > held.bytes &&
            taken_from->amount.blocks > held.blocks)
            amount_subtract(&taken_from->amount, held);
        else if (taken_from)
            taken_from->amount = (struct amount){0};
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
