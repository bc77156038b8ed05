#include "reader/sources/ledger/ledger_copy.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/order.h"

/* A copy is spoilt by another that begins meanwhile, and its peak by a new peak. */
enum { TRIES_FOR_A_COPY = 64, TRIES_FOR_A_PEAK = 3 };

static struct amount amount_of(struct ring_row_live live, struct ring_row_key key)
{
    uint64_t blocks = (uint64_t)(int64_t)(int32_t)live.blocks;
    return (struct amount){key.is_range ? live.bytes : blocks * key.size, blocks};
}

static void copy_row(struct ledger_copy *copy, const struct ring_row *row, bool has_ranges,
                     const uint32_t *copy_mark)
{
    uint64_t word = row->key;
    if (!word)
        return;
    struct ring_row_key key = ring_row_key_unpack(word);
    if (row->check != ring_row_check(word) || key.is_range != has_ranges ||
        key.call >= CALL_COUNT) {
        copy->damaged = true;
        return;
    }
    struct ledger_sum sum = {.key = word, .smallest = key.size, .largest = key.size};
    sum.live = amount_of(copy_mark ? ring_row_live_at(row, has_ranges, RING_AT_COPY, *copy_mark)
                                   : ring_row_live_now(row, has_ranges),
                         key);
    sum.at_peak = amount_of(
        ring_row_live_at(row, has_ranges, RING_AT_PEAK, ring_peak_mark(copy->peak_bytes)), key);
    copy->highest_peak_mark = MAX(copy->highest_peak_mark, row->saved[RING_AT_PEAK] >> 32);
    /* Last, so that it counts every block of the others. */
    sum.allocated.blocks = row->allocations;
    sum.allocated.bytes = sum.allocated.blocks * key.size;
    if (has_ranges) {
        const struct ring_range_row *range = (const struct ring_range_row *)row;
        sum.allocated.bytes = range->bytes_allocated;
        uint64_t only_size = range->only_size;
        sum.smallest = only_size ? only_size : ring_size_range_start(key.size) + 1;
        sum.largest = only_size ? only_size : ring_size_range_start(key.size + 1) - 1;
    }
    g_array_append_val(copy->sums, sum);
}

static void copy_rows(struct ledger_copy *copy, const struct ring_view *view,
                      const struct ring_ledger *ledger, const uint32_t *copy_mark)
{
    g_array_set_size(copy->sums, 0);
    /* More rows than the tables have room for are those of a list that runs in a circle. */
    uint64_t room = view->header->tables_used + (uint64_t)RING_MAX_TEXT;
    room = MIN(room, view->checked.table_capacity);
    for (ring_ref place = ledger->chunks; place;) {
        const struct ring_row_chunk *chunk = ring_view_entry(view, place, sizeof *chunk);
        struct ring_row_chunk head = chunk ? *chunk : (struct ring_row_chunk){0};
        size_t size = sizeof head + head.capacity * ring_row_size(head.has_ranges);
        if (!chunk || size > room || !ring_view_entry(view, place, size)) {
            copy->damaged = true;
            return;
        }
        room -= size;
        for (size_t i = 0; i < head.capacity; i++)
            copy_row(copy, ring_chunk_row(chunk, head.has_ranges, i), head.has_ranges, copy_mark);
        place = head.next;
    }
}

static void copy_rows_of_one_moment(struct ledger_copy *copy, const struct ring_view *view,
                                    const struct ring_ledger *ledger, _Atomic uint32_t *copy_mark)
{
    for (int tries = 1;; tries++) {
        copy->peak_bytes = ledger->peak_bytes;
        copy->peak_ns = ledger->peak_ns;
        uint32_t mark = copy_mark ? ++*copy_mark : 0;
        copy_rows(copy, view, ledger, copy_mark ? &mark : NULL);
        bool was_spoilt = copy_mark && *copy_mark != mark;
        bool peak_has_moved = ledger->peak_bytes != copy->peak_bytes;
        if (tries >= (was_spoilt ? TRIES_FOR_A_COPY : peak_has_moved ? TRIES_FOR_A_PEAK : 0))
            return;
        if (was_spoilt)
            g_usleep((gulong)g_random_int_range(0, 200 * tries));
    }
}

/* The rows count blocks modulo 2^32. A call that was under way can leave a sum just below zero. */
static struct amount settled(struct amount amount, const struct ledger_sum *sum)
{
    int32_t blocks = (int32_t)amount.blocks;
    uint64_t bytes =
        ring_row_key_unpack(sum->key).is_range ? amount.bytes : (uint64_t)blocks * sum->smallest;
    return blocks > 0 && (int64_t)bytes >= 0 ? (struct amount){bytes, (uint64_t)blocks}
                                             : (struct amount){0};
}

static void add_up_by_key(struct ledger_copy *copy)
{
    array_sort_ascending(copy->sums, offsetof(struct ledger_sum, key));
    struct ledger_sum *sums = (struct ledger_sum *)copy->sums->data;
    guint count = 0;
    for (guint i = 0; i < copy->sums->len; i++) {
        if (!count || sums[count - 1].key != sums[i].key) {
            sums[count++] = sums[i];
            continue;
        }
        struct ledger_sum *sum = &sums[count - 1];
        sum->smallest = MIN(sum->smallest, sums[i].smallest);
        sum->largest = MAX(sum->largest, sums[i].largest);
        amount_add(&sum->allocated, sums[i].allocated);
        amount_add(&sum->live, sums[i].live);
        amount_add(&sum->at_peak, sums[i].at_peak);
    }
    g_array_set_size(copy->sums, count);
    for (struct ledger_sum *sum = sums; sum < sums + count; sum++) {
        amount_add(&copy->allocated, sum->allocated);
        amount_add(&copy->live, sum->live = settled(sum->live, sum));
        amount_add(&copy->at_peak, sum->at_peak = settled(sum->at_peak, sum));
    }
}

/* False if the entry has none now. */
static bool copy_point(struct ledger_copy *copy, const struct ring_view *view, ring_ref entry,
                       struct ring_history_point *point)
{
    const struct ring_history_point *stored = ring_view_entry(view, entry, sizeof *stored);
    if (!stored) {
        copy->damaged |= entry != 0;
        return false;
    }
    uint64_t time_ns = stored->time_ns;
    *point = *stored;
    /* If the copy has any of a new point, what is loaded next has changed. Spikes may share a time.
     */
    atomic_thread_fence(memory_order_acquire);
    if (!time_ns || stored->time_ns != time_ns ||
        memcmp(&point->bytes, &stored->bytes, sizeof *point - sizeof time_ns) != 0)
        return false;
    bool is_intact =
        point->stack_count <= RING_HISTORY_STACKS && point->check == ring_history_check(point);
    copy->damaged |= !is_intact;
    return is_intact;
}

/* Appends it, if it stands out from the latest point. A running writer may have moved on to one
 * that is later than `until_ns`. */
static void copy_spike(struct ledger_copy *copy, const struct ring_view *view, ring_ref entry,
                       uint64_t until_ns)
{
    struct ring_history_point spike;
    if (!copy->points->len || !copy_point(copy, view, entry, &spike))
        return;
    const struct ring_history_point *latest =
        &g_array_index(copy->points, struct ring_history_point, copy->points->len - 1);
    if (spike.time_ns >= latest->time_ns && spike.time_ns <= until_ns &&
        spike.bytes > ring_spike_threshold(latest->bytes))
        g_array_append_val(copy->points, spike);
}

static void copy_history(struct ledger_copy *copy, const struct ring_view *view,
                         const struct ring_ledger *ledger)
{
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct ring_history_point));
    for (size_t i = 0; i < RING_HISTORY_POINTS && ledger->history[i]; i++) {
        struct ring_history_point point;
        if (copy_point(copy, view, ledger->history[i], &point))
            g_array_append_val(points, point);
    }
    array_sort_ascending(points, offsetof(struct ring_history_point, time_ns));
    FOR_EACH (const struct ring_history_point, point, points) {
        copy_spike(copy, view, point->spike, point->time_ns);
        g_array_append_vals(copy->points, point, 1);
    }
    copy_spike(copy, view, ledger->spike, UINT64_MAX);
}

static void copy_census(struct ledger_copy *copy, const struct ring_view *view, ring_ref entry)
{
    const struct ring_census *stored = ring_view_entry(view, entry, sizeof *stored);
    uint64_t time_ns = stored ? stored->time_ns : 0;
    uint32_t count = stored ? stored->stack_count : 0;
    size_t size = sizeof *stored + count * sizeof *stored->stacks;
    g_autofree struct ring_census *census =
        stored && ring_view_entry(view, entry, size) ? g_memdup2(stored, size) : NULL;
    atomic_thread_fence(memory_order_acquire);
    if (stored && (!time_ns || stored->time_ns != time_ns))
        return;
    if (census && census->stack_count == count &&
        census->check == ring_mix_stacks(count, census->stacks, count))
        g_ptr_array_add(copy->censuses, g_steal_pointer(&census));
    else
        copy->damaged = true;
}

static int compare_censuses(const void *left, const void *right)
{
    return larger_first((*(struct ring_census *const *)right)->time_ns,
                        (*(struct ring_census *const *)left)->time_ns);
}

void ledger_copy_take(struct ledger_copy *copy, const struct ring_view *view, ring_ref ledger,
                      _Atomic uint32_t *copy_mark, bool with_censuses)
{
    *copy = (struct ledger_copy){
        .sums = g_array_new(false, false, sizeof(struct ledger_sum)),
        .points = g_array_new(false, false, sizeof(struct ring_history_point)),
        .censuses = g_ptr_array_new_with_free_func(g_free),
    };
    const struct ring_ledger *stored = ring_view_entry(view, ledger, sizeof *stored);
    if (!stored) {
        copy->damaged = ledger != 0;
        return;
    }
    copy_history(copy, view, stored);
    for (size_t i = 0; with_censuses && i < RING_CENSUSES && stored->censuses[i]; i++)
        copy_census(copy, view, stored->censuses[i]);
    g_ptr_array_sort(copy->censuses, compare_censuses);
    copy->closed_ns = stored->closed_ns;
    copy_rows_of_one_moment(copy, view, stored, copy_mark);
    add_up_by_key(copy);
    /* A peak only rises, and below 4 GiB it is its own mark. */
    copy->damaged |= copy->highest_peak_mark > stored->peak_bytes;
    copy->slack = stored->slack;
    copy->opened_ns = stored->opened_ns;
    copy->active_ns = stored->active_ns;
    copy->missed_allocations = stored->missed_allocations;
    copy->unknown_frees = stored->unknown_frees;
    copy->unseen_frees = stored->unseen_frees;
    copy->level = stored->level;
    copy->is_from_start = stored->is_from_start;
}

void ledger_copy_clear(struct ledger_copy *copy)
{
    g_clear_pointer(&copy->sums, g_array_unref);
    g_clear_pointer(&copy->points, g_array_unref);
    g_clear_pointer(&copy->censuses, g_ptr_array_unref);
}
