#include "reader/base/containers.h"
#include "reader/views/collector.h"
#include "reader/views/distributions.h"
#include "reader/views/gaps.h"
#include "reader/views/latency.h"
#include "reader/views/site_json.h"
#include "reader/views/stacks.h"

static void write_thread_id(struct json *json, const struct trace *trace,
                            const struct thread *thread)
{
    json_signed(json, "pid", trace_process(trace, thread->process)->pid);
    json_signed(json, "tid", thread->tid);
}

static void write_calls(struct json *json, const struct latency *latency)
{
    if (latency->timed) {
        json_open(json, "allocator", '{');
        json_distribution(json, &latency->all_calls);
        json_close(json, '}');
    } else {
        json_null(json, "allocator");
    }
    json_unsigned(json, "untimed_calls", latency->untimed_calls);
    json_open(json, "calls", '[');
    FOR_EACH (const struct call_time, time, latency->calls) {
        json_open(json, NULL, '{');
        json_string(json, "call", trace_call_name(time->call));
        json_distribution(json, &time->distribution);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_thread(struct json *json, const struct trace *trace,
                         const struct thread_time *time)
{
    json_open(json, NULL, '{');
    write_thread_id(json, trace, time->thread);
    json_string(json, "name", trace_thread_name(trace, time->thread));
    json_unsigned(json, "count", time->calls);
    json_unsigned(json, "total_ns", time->total_ns);
    json_unsigned(json, "clock_ns", time->clock_ns);
    json_unsigned(json, "lifetime_ns", time->lifetime_ns);
    json_share(json, time->total_ns, time->has_every_call ? time->lifetime_ns : 0);
    json_close(json, '}');
}

static void write_slowest(struct json *json, const struct latency *latency, struct symbols *symbols)
{
    const struct trace *trace = latency->stats->trace;
    struct stack_printer *printer = stack_printer_new(trace, symbols);
    json_open(json, "slowest", '[');
    FOR_EACH (const struct slow_call, call, latency->slowest) {
        json_open(json, NULL, '{');
        json_unsigned(json, "duration_ns", call->event.duration_ns);
        json_unsigned(json, "time_ns", call->event.time_ns);
        write_thread_id(json, trace, trace_thread(trace, call->event.thread));
        json_string(json, "call", trace_call_name(call->event.call));
        json_unsigned_or_null(json, "size", call->knows_size, call->size);
        json_stack(printer, json, call->event.stack);
        json_close(json, '}');
    }
    json_close(json, ']');
    stack_printer_free(printer);
}

static void write_span(struct json *json, const struct span_time *time)
{
    json_open(json, NULL, '{');
    json_string(json, "name", time->name->text);
    json_distribution(json, &time->whole);
    json_unsigned_or_null(json, "slowest_time_ns", time->whole.count, time->slowest_begin_ns);
    json_unsigned(json, "cut", time->cut);
    json_open(json, "cut_by", '{');
    for (enum span_cut cut = SPAN_WHOLE + 1; cut < (enum span_cut)SPAN_CUT_COUNT; cut++)
        json_unsigned(json, span_cut_name(cut), time->cut_by[cut]);
    json_close(json, '}');
    json_close(json, '}');
}

void json_latency(struct json *json, const struct latency *latency, struct symbols *symbols)
{
    const struct stats *stats = latency->stats;
    json_bool(json, "complete", figures_are_complete(&stats->all));
    json_bool(json, "sampled", stats->all.gaps & GAP_SAMPLED);
    GPtrArray *notes = describe_gaps(stats);
    g_ptr_array_extend_and_steal(notes, describe_latency_limits(latency));
    json_notes(json, notes);
    json_string(json, "clock", trace_clock_name(latency->clock));
    json_unsigned_or_null(json, "clock_cost_ns", latency->clock_cost_ns, latency->clock_cost_ns);
    json_unsigned_or_null(json, "empty_span_ns", empty_span_ns(latency), empty_span_ns(latency));
    json_unsigned(json, "duration_ns", stats->times.to_ns - stats->times.from_ns);
    json_figure(json, "peak_rss_bytes", stats->all.peak_rss_bytes);

    write_calls(json, latency);
    json_open(json, "threads", '[');
    FOR_EACH (const struct thread_time, time, latency->threads)
        write_thread(json, stats->trace, time);
    json_close(json, ']');
    write_slowest(json, latency, symbols);

    json_open(json, "spans", '[');
    FOR_EACH (const struct span_time, each, latency->spans)
        write_span(json, each);
    json_close(json, ']');
    json_collector(json, stats->trace, &latency->collector);
}
