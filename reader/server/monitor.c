#include "reader/server/monitor.h"

#include "reader/base/containers.h"
#include "reader/exports/monitoring.h"
#include "reader/exports/pprof.h"
#include "reader/exports/prometheus.h"
#include "reader/server/rest.h"

enum { METRICS, HEAP_PROFILE, ALLOCS_PROFILE, PROCESS_SNAPSHOT, RESOURCE_COUNT };

const struct resource monitor_resources[RESOURCE_COUNT + 1] = {
    [METRICS] = {"/metrics", PROMETHEUS_CONTENT_TYPE, false, false},
    [HEAP_PROFILE] = {"/debug/pprof/heap", PPROF_CONTENT_TYPE, true, true},
    [ALLOCS_PROFILE] = {"/debug/pprof/allocs", PPROF_CONTENT_TYPE, true, true},
    [PROCESS_SNAPSHOT] = {"/snapshot", "application/json", true, false},
};

struct open_question {
    struct question *question;
    GArray *baseline; /* struct pprof_sample, for a change; NULL until it has been taken */
};

struct monitor {
    struct dashboard *dashboard;
    struct analysis *analysis;
    bool is_live;
    struct site_totals *sites;
    struct counter_values *counters;
    GAsyncQueue *questions;
    GArray *open; /* struct open_question, oldest first */
    struct rest rests[RESOURCE_COUNT];
};

static void clear_open_question(void *data)
{
    struct open_question *open = data;
    question_unref(open->question);
    g_clear_pointer(&open->baseline, g_array_unref);
}

static void follow_merge(void *state, const struct merge *merge)
{
    const GArray *open = ((struct monitor *)state)->open;
    FOR_EACH (const struct open_question, question, open) {
        const GArray *baseline = question->baseline;
        for (unsigned s = 0; baseline && s < baseline->len; s++) {
            struct site_label *label = &g_array_index(baseline, struct pprof_sample, s).label;
            label->thread = merge->thread_heirs[label->thread];
        }
    }
}

struct monitor *monitor_new(struct dashboard *dashboard, GAsyncQueue *questions, bool is_live)
{
    struct analysis *analysis = dashboard->analysis;
    struct owner *owner = stream_owner(analysis->stream);
    struct monitor *monitor = owned_new(owner, struct monitor);
    *monitor = (struct monitor){
        .dashboard = dashboard,
        .analysis = analysis,
        .is_live = is_live,
        .sites = site_totals_new(analysis->stream, SITES_OF_HEAP_LABELLED),
        .counters = counter_values_new(analysis->stream),
        .questions = questions,
        .open = owned_array(owner, sizeof(struct open_question)),
    };
    g_array_set_clear_func(monitor->open, clear_open_question);
    stream_follow_merges(analysis->stream, follow_merge, monitor);
    return monitor;
}

static void write_profile(const struct monitor *monitor, const struct open_question *open,
                          const struct stats *stats, struct output *out)
{
    const struct question *question = open->question;
    /* Once all has ended, what was left is of more use than a profile of nothing. */
    bool at_present = open->baseline || stats_has_running_process(stats);
    if (!at_present)
        site_totals_set_scope(monitor->sites, &stats->live);
    g_autoptr(GArray) samples =
        pprof_samples(monitor->sites, at_present ? SITE_HELD : SITE_IN_SCOPE);
    if (open->baseline)
        pprof_samples_subtract(samples, open->baseline);
    struct pprof_settings settings = {
        .at_present = at_present,
        .leads_with_allocations = question->resource == &monitor_resources[ALLOCS_PROFILE],
        .change_over_ns = (uint64_t)(question->about_us - question->asked_us) * 1000,
    };
    print_pprof(out, samples, stats, monitor->analysis->symbols, settings);
}

static void write_figures(const struct monitor *monitor, const struct open_question *open,
                          struct output *out)
{
    struct stats *stats = stats_new(monitor->analysis->tally, true);
    if (open->question->resource == &monitor_resources[METRICS])
        print_prometheus(out, stats, monitor->counters, monitor->is_live);
    else
        write_profile(monitor, open, stats, out);
    stats_free(stats);
}

static void answer(const struct monitor *monitor, const struct open_question *open)
{
    const struct question *question = open->question;
    struct output *out = output_new_in_memory();
    if (question->resource != &monitor_resources[PROCESS_SNAPSHOT])
        write_figures(monitor, open, out);
    else if (question->process)
        dashboard_write_process(monitor->dashboard, question->process, out);
    mailbox_put(question->answer, output_free_to_bytes(out));
}

/* Returns whether it is done with. */
static bool attend_to(struct monitor *monitor, struct open_question *open, int64_t read_until_us)
{
    const struct question *question = open->question;
    int64_t now_us = g_get_monotonic_time();
    if (now_us > question->deadline_us)
        return true;
    if (question->about_us > question->asked_us && !open->baseline &&
        read_until_us >= question->asked_us)
        open->baseline = pprof_samples(monitor->sites, SITE_HELD);

    struct rest *rest = &monitor->rests[question->resource - monitor_resources];
    if (read_until_us < question->about_us || now_us < rest->until_us)
        return false;
    answer(monitor, open);
    rest_after_work(rest, now_us, 0);
    return true;
}

void monitor_attend(struct monitor *monitor, int64_t read_until_us)
{
    for (struct open_question new = {0};
         (new.question = g_async_queue_try_pop(monitor->questions));)
        g_array_append_val(monitor->open, new);
    for (unsigned i = 0; i < monitor->open->len;)
        if (attend_to(monitor, &g_array_index(monitor->open, struct open_question, i),
                      read_until_us))
            g_array_remove_index(monitor->open, i);
        else
            i++;
}
