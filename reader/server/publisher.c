#include "reader/server/publisher.h"

#include "reader/exports/pprof.h"
#include "reader/exports/prometheus.h"

enum {
    REST_PER_WORK = 3,
    PAGE_PERIOD_US = 400 * 1000,
    RESOURCE_PERIOD_US = 50 * 1000,
};

/* What is published. */
struct subject {
    struct dashboard *dashboard;
    struct site_totals *sites;
};

static void write_snapshot(const struct subject *subject, struct output *out)
{
    dashboard_write_snapshot(subject->dashboard, out);
}

static void write_status(const struct subject *subject, struct output *out)
{
    dashboard_write_status(subject->dashboard, out);
}

static void write_metrics(const struct subject *subject, struct output *out)
{
    struct stats *stats = stats_new(subject->dashboard->analysis->tally, true);
    print_prometheus(out, stats, subject->dashboard->phase == DASHBOARD_LIVE);
    stats_free(stats);
}

static void write_heap_profile(const struct subject *subject, struct output *out)
{
    const struct dashboard *dashboard = subject->dashboard;
    struct stats *stats = stats_new(dashboard->analysis->tally, true);
    print_pprof(out, subject->sites, stats, dashboard->analysis->symbols,
                dashboard->phase == DASHBOARD_LIVE);
    stats_free(stats);
}

struct publication {
    void (*write)(const struct subject *subject, struct output *out);
    int64_t period_us;
    struct resource resource; /* without a path for those that go to pages */
    int64_t due_us, last_cost_us;
    enum dashboard_phase phase; /* these two say what it last showed */
    uint64_t time_ns;
};

enum { SNAPSHOTS, STATUSES, FIRST_RESOURCE };

static const struct publication all_publications[] = {
    [SNAPSHOTS] = {.write = write_snapshot, .period_us = PAGE_PERIOD_US},
    [STATUSES] = {.write = write_status, .period_us = PAGE_PERIOD_US},
    {
        .write = write_metrics,
        .period_us = RESOURCE_PERIOD_US,
        .resource = {.path = "/metrics", .content_type = PROMETHEUS_CONTENT_TYPE},
    },
    {
        .write = write_heap_profile,
        .period_us = RESOURCE_PERIOD_US,
        .resource = {.path = "/debug/pprof/heap",
                     .content_type = "application/octet-stream",
                     .needs_token = true},
    },
};

enum { PUBLICATION_COUNT = G_N_ELEMENTS(all_publications) };

struct publisher {
    struct publication publications[PUBLICATION_COUNT];
    struct resource resources[PUBLICATION_COUNT - FIRST_RESOURCE + 1];
};

struct publisher *publisher_new(void)
{
    struct publisher *publisher = g_new0(struct publisher, 1);
    for (size_t i = 0; i < PUBLICATION_COUNT; i++) {
        publisher->publications[i] = all_publications[i];
        publisher->publications[i].resource.mailbox = mailbox_new();
        if (i >= FIRST_RESOURCE)
            publisher->resources[i - FIRST_RESOURCE] = publisher->publications[i].resource;
    }
    return publisher;
}

void publisher_free(struct publisher *publisher)
{
    for (size_t i = 0; i < PUBLICATION_COUNT; i++)
        mailbox_free(publisher->publications[i].resource.mailbox);
    g_free(publisher);
}

void publisher_describe(const struct publisher *publisher, struct server_settings *settings)
{
    settings->snapshots = publisher->publications[SNAPSHOTS].resource.mailbox;
    settings->statuses = publisher->publications[STATUSES].resource.mailbox;
    settings->resources = publisher->resources;
}

static void publish(struct publication *publication, const struct subject *subject)
{
    const struct dashboard *dashboard = subject->dashboard;
    int64_t start_us = g_get_monotonic_time();
    struct output *out = output_new_in_memory();
    publication->write(subject, out);
    mailbox_put(publication->resource.mailbox, output_free_to_bytes(out));
    int64_t end_us = g_get_monotonic_time();
    /* A cost that does not repeat, such as reading a library's symbols, earns no rest. */
    int64_t usual_cost_us = MIN(end_us - start_us, publication->last_cost_us);
    publication->last_cost_us = end_us - start_us;
    publication->due_us = end_us + MAX(publication->period_us, REST_PER_WORK * usual_cost_us);
    publication->phase = dashboard->phase;
    publication->time_ns = stream_times(dashboard->analysis->stream).to_ns;
}

static bool is_due(const struct publication *publication, const struct dashboard *dashboard,
                   int64_t now_us)
{
    /* A scraper would take figures from the past for the present. */
    if (publication->resource.path)
        return dashboard->phase != DASHBOARD_READING && now_us >= publication->due_us;
    if (dashboard->phase == DASHBOARD_FINISHED)
        return publication->phase != DASHBOARD_FINISHED;
    return now_us >= publication->due_us &&
           (dashboard->phase != publication->phase ||
            stream_times(dashboard->analysis->stream).to_ns != publication->time_ns);
}

void publisher_attend(struct publisher *publisher, struct dashboard *dashboard,
                      struct site_totals *sites)
{
    int64_t now_us = g_get_monotonic_time();
    for (size_t i = 0; i < PUBLICATION_COUNT; i++) {
        struct publication *publication = &publisher->publications[i];
        if (is_due(publication, dashboard, now_us) &&
            mailbox_is_awaited(publication->resource.mailbox))
            publish(publication, &(struct subject){dashboard, sites});
    }
}
