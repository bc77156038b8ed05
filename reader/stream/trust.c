#include "reader/stream/trust.h"

#include "reader/base/containers.h"

enum {
    GAPS_OF_MODES = GAP_PAUSED | GAP_COUNTERS | GAP_SAMPLED | GAP_MISSED_SAMPLES | GAP_HEAP_MODE,
    /* A filtered peak that can be too low by more than this part is only a lower bound. */
    CLOSE_PART = 100,
};

static unsigned gaps_of_modes(const struct process *process, unsigned modes)
{
    unsigned gaps = 0;
    if (modes & 1U << MODE_PAUSED)
        gaps |= GAP_PAUSED;
    if (modes & 1U << MODE_COUNTERS)
        gaps |= GAP_COUNTERS;
    if (modes & 1U << MODE_HEAP)
        gaps |= GAP_HEAP_MODE;
    if (modes & 1U << MODE_SAMPLED)
        gaps |= GAP_SAMPLED | (process->totals.missed_samples ? GAP_MISSED_SAMPLES : 0);
    return gaps;
}

static unsigned gaps_of(const struct trace *trace, const struct process *process,
                        struct coverage coverage)
{
    unsigned gaps = 0;
    if (coverage.lost_events)
        gaps |= GAP_LOST;
    if (process->damaged || (trace->damaged && !coverage.ended))
        gaps |= GAP_DAMAGED;
    if (process->untraced)
        gaps |= GAP_UNTRACED;
    return gaps | gaps_of_modes(process, coverage.modes);
}

/* Samples that are not a fair sample of the whole run are no lower bound either. */
static enum certainty certainty_of_some_calls(struct trust trust)
{
    if (!(trust.gaps & GAP_SAMPLED))
        return ANSWER_AT_LEAST;
    return trust.history == ANSWER_UNKNOWN ? ANSWER_UNKNOWN : ANSWER_ESTIMATED;
}

static enum certainty certainty_of_survivors(unsigned gaps, bool has_live_samples)
{
    /* Live samples outlast the loss of their events, but the heap of earlier moments does not. */
    unsigned bearing = has_live_samples ? gaps & ~(unsigned)GAP_LOST : gaps;
    if (bearing & (GAP_LOST | GAP_DAMAGED | GAP_UNTRACED | GAP_MISSED_SAMPLES))
        return ANSWER_UNKNOWN;
    /* The stream forgets what may be freed unseen, so the blocks that it still has are live. */
    if (bearing & (GAP_PAUSED | GAP_COUNTERS | GAP_HEAP_MODE | GAP_LEDGER_FULL | GAP_SIZE_RANGES))
        return ANSWER_AT_LEAST;
    return bearing & GAP_SAMPLED ? ANSWER_ESTIMATED : ANSWER_EXACT;
}

struct trust trust_in_process(const struct filter *filter, const struct process *process,
                              struct coverage coverage)
{
    unsigned gaps = gaps_of(filter->trace, process, coverage);
    /* A ring's live samples are those of its end, so they say nothing of an earlier moment. */
    bool has_live_samples = coverage.samples_are_whole && !filter_ends_early(filter);
    struct trust trust = {.gaps = gaps,
                          .survivors = certainty_of_survivors(gaps, has_live_samples),
                          .lacks_library_heaps = process->libraries_with_heaps};
    if (gaps)
        trust.history = gaps == GAP_SAMPLED ? ANSWER_ESTIMATED : ANSWER_UNKNOWN;
    if (gaps & GAP_UNTRACED)
        trust.calls = ANSWER_UNKNOWN;
    else if (coverage.misses_calls || gaps & GAP_DAMAGED)
        trust.calls = certainty_of_some_calls(trust);
    return trust;
}

static unsigned gaps_of_absence(const uint64_t *absent)
{
    return (absent[ABSENT_REMOVED] || absent[ABSENT_UNREAD] ? GAP_ABSENT : 0) |
           (absent[ABSENT_NOT_KEPT] ? GAP_NOT_KEPT : 0);
}

static unsigned gaps_of_source(const struct filter *filter)
{
    const struct trace *trace = filter->trace;
    unsigned gaps = gaps_of_absence(trace->absent);
    if (gaps && !filter_may_take_absent(filter))
        gaps = 0;
    FOR_EACH (const struct untraced_program, program, trace->untraced)
        if (filter_may_take_untraced(filter, program))
            gaps |= GAP_UNTRACED;
    return gaps | (trace->damaged ? GAP_DAMAGED : 0) | (trace->processes->len ? 0 : GAP_UNTRACED);
}

struct trust trust_in_both(struct trust a, struct trust b)
{
    return (struct trust){
        .gaps = a.gaps | b.gaps,
        .calls = MAX(a.calls, b.calls),
        .survivors = MAX(a.survivors, b.survivors),
        .history = MAX(a.history, b.history),
        .trends = MAX(a.trends, b.trends),
        .lacks_library_heaps = a.lacks_library_heaps || b.lacks_library_heaps,
        .has_ledger = a.has_ledger || b.has_ledger,
        .is_of_history = a.is_of_history || b.is_of_history,
        .peak_margin = MAX(a.peak_margin, b.peak_margin),
    };
}

struct trust trust_in_sum(const struct filter *filter, const GArray *parts)
{
    struct trust sum = {.gaps = gaps_of_source(filter)};
    bool any_traced = false;
    FOR_EACH (const struct trust, part, parts) {
        sum.gaps |= part->gaps;
        sum.lacks_library_heaps |= part->lacks_library_heaps;
        sum.has_ledger |= part->has_ledger;
        sum.is_of_history |= part->is_of_history;
        if (part->gaps & GAP_UNTRACED)
            continue;
        any_traced = true;
        sum.calls = MAX(sum.calls, part->calls);
        sum.survivors = MAX(sum.survivors, part->survivors);
        sum.history = MAX(sum.history, part->history);
        sum.trends = MAX(sum.trends, part->trends);
    }
    /* Without a gap, only the filters have left nothing, and nothing is the exact answer. */
    if (!any_traced && sum.gaps)
        return (struct trust){sum.gaps, ANSWER_UNKNOWN, ANSWER_UNKNOWN, .history = ANSWER_UNKNOWN};
    if (sum.calls != ANSWER_EXACT || sum.gaps & (GAP_DAMAGED | GAP_ABSENT))
        sum.calls = certainty_of_some_calls(sum);
    /* A sum that has an estimate in it is no lower bound. */
    if (sum.gaps & GAP_SAMPLED && sum.history == ANSWER_AT_LEAST)
        sum.history = ANSWER_UNKNOWN;
    return sum;
}

static unsigned gaps_of_ledger(const struct process *process, const struct ledger_coverage *ledger)
{
    unsigned limits = ledger->status.limits;
    unsigned gaps = gaps_of_modes(process, ledger->status.modes) & ~(unsigned)GAP_HEAP_MODE;
    if (limits & LEDGER_HAD_GAP && !(gaps & GAP_COUNTERS))
        gaps |= GAP_PAUSED;
    return gaps | (limits & LEDGER_OF_SAMPLES ? GAP_SAMPLED : 0) |
           (limits & LEDGER_RAN_OUT ? GAP_LEDGER_FULL : 0) |
           (ledger->sizes_in_doubt ? GAP_SIZE_RANGES : 0);
}

static void judge_ledgers_peak(struct trust *trust, const struct filter *filter,
                               const struct ledger_coverage *ledger, uint64_t peak_bytes)
{
    uint64_t limit = ledger->status.peak_limit;
    /* Blocks cannot hold more at once than they come to in all. */
    if (filter->selects_blocks && !filter->selects_times && !ledger->had_single_calls &&
        !(ledger->status.limits & LEDGER_PREDATES_JOIN))
        limit = MIN(limit, ledger->bytes_allocated);
    trust->peak_margin = limit > peak_bytes ? limit - peak_bytes : 0;
    if (trust->gaps & ~(unsigned)GAP_SAMPLED)
        trust->history = ANSWER_UNKNOWN;
    else if (!trust->gaps && filter->selects_blocks && filter->settings.from.base == MOMENT_UNSET &&
             trust->peak_margin > peak_bytes / CLOSE_PART)
        trust->history = ANSWER_AT_LEAST;
    else
        trust->history = trust->gaps || trust->peak_margin ? ANSWER_ESTIMATED : ANSWER_EXACT;
}

struct trust trust_in_ledger(const struct filter *filter, const struct process *process,
                             struct trust in_events, const struct ledger_coverage *ledger,
                             uint64_t peak_bytes, bool is_past)
{
    unsigned gaps =
        (in_events.gaps & ~(unsigned)(GAP_LOST | GAPS_OF_MODES)) | gaps_of_ledger(process, ledger);
    struct trust trust = {.gaps = gaps,
                          .calls = gaps ? ANSWER_AT_LEAST : ANSWER_EXACT,
                          .survivors = certainty_of_survivors(gaps, false),
                          .lacks_library_heaps = in_events.lacks_library_heaps,
                          .has_ledger = true,
                          .is_of_history = is_past};
    judge_ledgers_peak(&trust, filter, ledger, peak_bytes);
    if (gaps & (GAP_SAMPLED | GAP_UNTRACED))
        trust.calls = gaps == GAP_SAMPLED ? ANSWER_ESTIMATED : ANSWER_UNKNOWN;
    if (filter->selects_times)
        trust.calls = in_events.calls;
    if (ledger->past_lacks_sizes)
        trust.trends = ANSWER_UNKNOWN;
    else if (ledger->status.limits & LEDGER_HAS_SMALL_STACKS)
        trust.trends = ANSWER_ESTIMATED;
    if (is_past)
        trust.survivors = MAX(trust.survivors, trust.trends) <= ANSWER_ESTIMATED ? ANSWER_ESTIMATED
                                                                                 : ANSWER_UNKNOWN;
    return trust;
}
