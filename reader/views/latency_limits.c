#include "reader/base/units.h"
#include "reader/views/latency.h"

static void add(GPtrArray *lines, bool applies, const char *sentence)
{
    if (applies)
        g_ptr_array_add(lines, g_strdup(sentence));
}

GPtrArray *describe_latency_limits(const struct latency *latency)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    bool has_calls = latency->all_calls.count != 0;
    add(lines, !latency->timed,
        "Allocator calls were not timed. LIBTRACE_LATENCY=1 or --latency turns that on.");
    add(lines, has_calls && latency->stats->all.gaps & GAP_SAMPLED,
        "While sampling, only the calls for sampled blocks are timed, which favours large ones.");
    add(lines, latency->all_calls.max == UINT32_MAX,
        "A call that took longer than 4.29 s counts as that long.");
    add(lines, latency->spans->len && latency->clock == TRACE_CLOCK_COARSE,
        "The coarse clock moves in steps of milliseconds, and so do the times of spans.");
    if (latency->timed && latency->untimed_calls)
        g_ptr_array_add(lines, g_strdup_printf("Left out, for want of a duration: %s call%s.",
                                               format_count(latency->untimed_calls).text,
                                               plural(latency->untimed_calls)));
    if (latency->recorder_wait_ns)
        g_ptr_array_add(lines, g_strdup_printf("Threads waited %s for the reader. That is in no "
                                               "call's time, but is in that of threads and spans.",
                                               format_duration(latency->recorder_wait_ns).text));
    return lines;
}
