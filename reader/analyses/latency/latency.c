#include "reader/analyses/latency/latency.h"

#include "reader/base/containers.h"

static GArray *list_calls(const struct call_times *times)
{
    GArray *calls = g_array_new(false, false, sizeof(struct call_time));
    for (enum trace_call call = CALL_NONE + 1; call < CALL_COUNT; call++) {
        struct call_time time = {call, call_times_distribution(times, call)};
        if (time.distribution.count)
            g_array_append_val(calls, time);
    }
    array_sort_descending(calls, offsetof(struct call_time, distribution.total));
    return calls;
}

static void describe_processes(struct latency *latency)
{
    const GArray *processes = latency->stats->processes;
    uint64_t most_events = 0;
    FOR_EACH (const struct process_stats, entry, processes) {
        const struct process *process = entry->process;
        latency->timed |= process->timed;
        latency->recorder_wait_ns += process->totals.recorder_wait_ns;
        if (entry->figures.events < most_events)
            continue;
        most_events = entry->figures.events;
        latency->clock = process->clock;
        latency->clock_cost_ns = process->clock_cost_ns;
    }
}

struct latency *latency_new(const struct tally *tally, const struct call_times *calls,
                            const struct span_times *spans, const struct collector_times *collector)
{
    struct latency *latency = g_new(struct latency, 1);
    *latency = (struct latency){
        .stats = stats_new(tally, true),
        .all_calls = call_times_distribution(calls, CALL_NONE),
        .untimed_calls = call_times_untimed(calls),
        .calls = list_calls(calls),
        .threads = call_times_threads(calls),
        .slowest = call_times_slowest(calls),
        .spans = span_times_list(spans),
        .collector = collector_figures(collector),
    };
    describe_processes(latency);
    return latency;
}

void latency_free(struct latency *latency)
{
    stats_free(latency->stats);
    g_array_unref(latency->calls);
    g_array_unref(latency->threads);
    g_array_unref(latency->slowest);
    g_array_unref(latency->spans);
    g_array_unref(latency->collector.domains);
    g_free(latency);
}

const struct distribution *latency_of_call(const struct latency *latency, enum trace_call call)
{
    FOR_EACH (const struct call_time, time, latency->calls)
        if (time->call == call)
            return &time->distribution;
    return NULL;
}

const struct distribution *latency_of_span(const struct latency *latency, const char *name)
{
    FOR_EACH (const struct span_time, time, latency->spans)
        if (g_str_equal(time->name->text, name))
            return &time->whole;
    return NULL;
}

uint64_t latency_net_total_ns(const struct latency *latency)
{
    uint64_t total_ns = 0;
    FOR_EACH (const struct thread_time, time, latency->threads)
        total_ns += time->total_ns - time->clock_ns;
    return total_ns;
}
