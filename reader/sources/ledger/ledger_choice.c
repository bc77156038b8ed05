#include "reader/sources/ledger/ledger_choice.h"

#include "reader/base/containers.h"
#include "reader/sources/ledger/ledger_checks.h"
#include "ringbuf/read/samples.h"

/* A recorder raises the mode, which may open a ledger, just before it joins. */
enum { JOIN_TIME_NS = 10000000 };

static const struct ring_view *view_of(const struct ledger_choice *choice)
{
    return &choice->code->file->view;
}

static struct heap_line line_of(const struct ledger_choice *choice, const struct ledger_sum *sum,
                                struct amount amount)
{
    bool is_range = sum->smallest != sum->largest;
    return (struct heap_line){
        .stack = code_map_stored_stack(choice->code, ring_row_key_unpack(sum->key).stack),
        .flags = is_range ? LEDGER_OF_RANGE : 0,
        .size = is_range ? ring_size_range_start(ring_row_key_unpack(sum->key).size) + 1
                         : sum->smallest,
        .amount = amount,
        .call = ring_row_key_unpack(sum->key).call,
    };
}

static GArray *lines_of(const struct ledger_choice *choice, const struct ledger_copy *copy,
                        bool at_peak)
{
    GArray *lines = heap_lines_new();
    FOR_EACH (const struct ledger_sum, sum, copy->sums) {
        struct amount amount = at_peak ? sum->at_peak : sum->live;
        if (!amount.blocks)
            continue;
        struct heap_line line =
            line_of(choice, sum,
                    samples_stand_for(amount, view_of(choice)->checked.sample_bytes,
                                      ring_row_key_unpack(sum->key).sample_level));
        g_array_append_val(lines, line);
    }
    heap_lines_settle(lines);
    return lines;
}

GArray *ledger_lines_at_peak(const struct ledger_choice *choice)
{
    return lines_of(choice, &choice->copy, true);
}

static GArray *lines_of_stacks(const struct ledger_choice *choice,
                               const struct ring_history_stack *stacks, uint32_t count)
{
    GArray *lines = heap_lines_new();
    for (const struct ring_history_stack *stack = stacks; stack < stacks + count; stack++) {
        struct heap_line line = {.stack = code_map_stored_stack(choice->code, stack->stack),
                                 .flags = LEDGER_LACKS_SIZE,
                                 .amount = {stack->bytes, stack->blocks}};
        g_array_append_val(lines, line);
    }
    return lines;
}

GArray *ledger_lines_at_census(const struct ledger_choice *choice, const struct ring_census *census)
{
    GArray *lines = lines_of_stacks(choice, census->stacks, census->stack_count);
    heap_lines_settle(lines);
    return lines;
}

GArray *ledger_lines_at_point(const struct ledger_choice *choice,
                              const struct ring_history_point *point)
{
    GArray *lines = lines_of_stacks(choice, point->stacks, point->stack_count);
    struct amount named = heap_lines_sum(lines);
    if (point->bytes > named.bytes) {
        uint64_t blocks = point->blocks > named.blocks ? point->blocks - named.blocks : 1;
        struct heap_line rest = {.stack = NO_STACK,
                                 .flags = LEDGER_LACKS_SIZE,
                                 .amount = {point->bytes - named.bytes, blocks}};
        g_array_append_val(lines, rest);
    }
    heap_lines_settle(lines);
    return lines;
}

GArray *ledger_new_calls(const struct ledger_choice *choice, struct call_counts *reported)
{
    FOR_EACH (const struct ledger_sum, sum, choice->copy.sums) {
        struct heap_line total = line_of(choice, sum, sum->allocated);
        call_counts_take_total(reported, &total, ring_row_key_unpack(sum->key).sample_level);
    }
    return call_counts_take_news(reported, view_of(choice)->checked.sample_bytes);
}

struct older_samples {
    struct ledger_choice *choice;
    uint64_t before_ns;
};

static void add_older_sample(void *context, const struct ring_sample *sample,
                             const uint32_t *frames)
{
    const struct older_samples *older = context;
    struct ledger_choice *choice = older->choice;
    if (sample->time_ns >= older->before_ns)
        return;
    struct heap_line line = {
        .stack = code_map_stack(choice->code, frames, sample->depth),
        .size = sample->size,
        .call = sample->call < CALL_COUNT ? sample->call : CALL_NONE,
        .amount = samples_stand_for((struct amount){sample->size, 1},
                                    view_of(choice)->checked.sample_bytes, sample->level),
    };
    g_array_append_val(choice->live, line);
}

/* A ledger of all blocks that was opened late is better than the samples, as far as it goes. */
static void choose_samples(struct ledger_choice *choice, _Atomic uint32_t *copy_mark,
                           bool with_censuses)
{
    const struct ring_view *view = view_of(choice);
    struct ledger_copy of_all = choice->copy;
    bool has_newer_blocks = choice->place && !of_all.closed_ns && !of_all.missed_allocations;
    choice->damaged |= of_all.damaged;
    choice->place = view->header->ledger_of_samples;
    ledger_copy_take(&choice->copy, view, choice->place, copy_mark, with_censuses);
    choice->status = (struct ledger_status){
        .limits = LEDGER_OF_SAMPLES | (choice->copy.missed_allocations ? LEDGER_RAN_OUT : 0),
        .modes = view->header->modes_used,
    };
    for (guint i = 0; i < choice->copy.sums->len; i++) {
        struct ledger_sum sum = g_array_index(choice->copy.sums, struct ledger_sum, i);
        struct ring_row_key key = ring_row_key_unpack(sum.key);
        choice->status.sample_level = MAX(choice->status.sample_level, key.sample_level);
        choice->status.peak_limit +=
            samples_stand_for(sum.at_peak, view->checked.sample_bytes, key.sample_level).bytes;
    }
    choice->live = lines_of(choice, has_newer_blocks ? &of_all : &choice->copy, false);
    if (has_newer_blocks) {
        struct older_samples older = {choice, of_all.opened_ns};
        choice->damaged |= !ring_view_each_sample(view, add_older_sample, &older);
        heap_lines_settle(choice->live);
    }
    ledger_copy_clear(&of_all);
}

static void choose_all_blocks(struct ledger_choice *choice, uint64_t joined_ns)
{
    const struct ledger_copy *copy = &choice->copy;
    const struct ring_view *view = view_of(choice);
    struct ledger_status *status = &choice->status;
    bool is_open = choice->place && !copy->closed_ns;
    bool is_whole = is_open && copy->is_from_start;
    choice->live = is_open ? lines_of(choice, copy, false) : heap_lines_new();
    status->peak_limit = MAX(copy->peak_bytes, copy->at_peak.bytes) + copy->slack;
    status->other_frees = joined_ns ? 0 : copy->unknown_frees;
    /* A ring is published a moment before its ledger is. */
    bool lacks_ledger = !choice->place && !joined_ns && ring_view_sum_totals(view).allocations &&
                        !view->header->ledger;
    bool had_gap = view->header->modes_used & (1U << MODE_PAUSED | 1U << MODE_COUNTERS);
    if (copy->missed_allocations || (lacks_ledger && !had_gap))
        status->limits |= LEDGER_RAN_OUT;

    if (joined_ns) {
        if (is_open && ring_view_time(view, copy->opened_ns) + JOIN_TIME_NS < joined_ns)
            status->limits |= LEDGER_PREDATES_JOIN;
        if (copy->closed_ns && ring_view_time(view, copy->closed_ns) > joined_ns)
            status->limits |= LEDGER_HAD_GAP;
    } else if (choice->place ? !is_whole : had_gap) {
        status->limits |= LEDGER_HAD_GAP;
        status->modes = view->header->modes_used;
    }
    if (choice->place && !choice->code->file->live)
        choice->damaged |=
            ledger_sums_disagree(copy, view) ||
            (is_whole && !joined_ns && !status->limits && ledger_disagrees_with_lanes(copy, view));
}

void ledger_choose(struct ledger_choice *choice, struct code_map *code, uint64_t joined_ns,
                   _Atomic uint32_t *copy_mark, bool with_censuses)
{
    const struct ring_view *view = &code->file->view;
    *choice = (struct ledger_choice){.code = code, .place = view->header->ledger};
    ledger_copy_take(&choice->copy, view, choice->place, copy_mark, with_censuses);
    bool is_whole = choice->copy.is_from_start && !choice->copy.closed_ns;
    if (!is_whole && !joined_ns && view->header->modes_used & 1U << MODE_SAMPLED)
        choose_samples(choice, copy_mark, with_censuses);
    else
        choose_all_blocks(choice, joined_ns);
    FOR_EACH (const struct ring_history_point, point, choice->copy.points)
        if (with_censuses && point->stack_count == RING_HISTORY_STACKS)
            choice->status.limits |= LEDGER_HAS_SMALL_STACKS;
    choice->damaged |= choice->copy.damaged || ledger_times_are_impossible(&choice->copy, view);
}

void ledger_choice_clear(struct ledger_choice *choice)
{
    ledger_copy_clear(&choice->copy);
    g_array_unref(choice->live);
}
