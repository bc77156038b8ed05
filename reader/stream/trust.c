#include "reader/stream/trust.h"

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
    if (coverage.modes & 1U << MODE_PAUSED)
        gaps |= GAP_PAUSED;
    if (coverage.modes & 1U << MODE_COUNTERS)
        gaps |= GAP_COUNTERS;
    if (coverage.modes & 1U << MODE_SAMPLED)
        gaps |= GAP_SAMPLED | (process->totals.missed_samples ? GAP_MISSED_SAMPLES : 0);
    return gaps;
}

/* Samples that are not a fair sample of the whole run are no lower bound either. */
static enum certainty certainty_of_some_calls(struct trust trust)
{
    return trust.gaps & GAP_SAMPLED ? trust.history : ANSWER_AT_LEAST;
}

static enum certainty certainty_of_survivors(unsigned gaps, bool has_live_samples)
{
    /* Live samples outlast the loss of their events, but the heap of earlier moments does not. */
    unsigned bearing = has_live_samples ? gaps & ~(unsigned)GAP_LOST : gaps;
    if (bearing & (GAP_LOST | GAP_DAMAGED | GAP_UNTRACED | GAP_MISSED_SAMPLES))
        return ANSWER_UNKNOWN;
    /* The stream forgets what may be freed unseen, so the blocks that it still has are live. */
    if (bearing & (GAP_PAUSED | GAP_COUNTERS))
        return ANSWER_AT_LEAST;
    return bearing & GAP_SAMPLED ? ANSWER_ESTIMATED : ANSWER_EXACT;
}

struct trust trust_in_process(const struct filter *filter, const struct process *process,
                              struct coverage coverage)
{
    unsigned gaps = gaps_of(filter->trace, process, coverage);
    /* A ring's live samples are those of its end, so they say nothing of an earlier moment. */
    bool has_live_samples = coverage.samples_are_whole && !filter_ends_early(filter);
    struct trust trust = {gaps, ANSWER_EXACT, certainty_of_survivors(gaps, has_live_samples),
                          ANSWER_EXACT};
    if (gaps)
        trust.history = gaps == GAP_SAMPLED ? ANSWER_ESTIMATED : ANSWER_UNKNOWN;
    if (gaps & GAP_UNTRACED)
        trust.calls = ANSWER_UNKNOWN;
    else if (coverage.misses_calls || gaps & GAP_DAMAGED)
        trust.calls = certainty_of_some_calls(trust);
    return trust;
}

static unsigned gaps_of_source(const struct filter *filter)
{
    const struct trace *trace = filter->trace;
    bool misses_programs = trace->untraced->len && !filter->settings.processes;
    return (trace->damaged ? GAP_DAMAGED : 0) |
           (misses_programs || !trace->processes->len ? GAP_UNTRACED : 0);
}

struct trust trust_in_sum(const struct filter *filter, const GArray *parts)
{
    struct trust sum = {.gaps = gaps_of_source(filter)};
    bool any_traced = false;
    for (unsigned i = 0; i < parts->len; i++) {
        struct trust part = g_array_index(parts, struct trust, i);
        sum.gaps |= part.gaps;
        if (part.gaps & GAP_UNTRACED)
            continue;
        any_traced = true;
        sum.calls = MAX(sum.calls, part.calls);
        sum.survivors = MAX(sum.survivors, part.survivors);
        sum.history = MAX(sum.history, part.history);
    }
    /* Without a gap, only the filters have left nothing, and nothing is the exact answer. */
    if (!any_traced && sum.gaps)
        return (struct trust){sum.gaps, ANSWER_UNKNOWN, ANSWER_UNKNOWN, ANSWER_UNKNOWN};
    if (sum.calls != ANSWER_EXACT || sum.gaps & GAP_DAMAGED)
        sum.calls = certainty_of_some_calls(sum);
    return sum;
}
