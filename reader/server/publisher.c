#include "reader/server/publisher.h"

#include "reader/server/rest.h"

enum { PAGE_PERIOD_US = 400 * 1000 };

struct publication {
    void (*write)(struct dashboard *dashboard, struct output *out);
    struct mailbox *mailbox;
    struct rest rest;
    enum dashboard_phase phase; /* these two say what it last showed */
    uint64_t version;
};

struct publisher {
    struct publication snapshots, statuses;
};

struct publisher *publisher_new(void)
{
    struct publisher *publisher = g_new(struct publisher, 1);
    *publisher = (struct publisher){
        .snapshots = {.write = dashboard_write_snapshot, .mailbox = mailbox_new()},
        .statuses = {.write = dashboard_write_status, .mailbox = mailbox_new()},
    };
    return publisher;
}

void publisher_free(struct publisher *publisher)
{
    mailbox_free(publisher->snapshots.mailbox);
    mailbox_free(publisher->statuses.mailbox);
    g_free(publisher);
}

void publisher_describe(const struct publisher *publisher, struct server_settings *settings)
{
    settings->snapshots = publisher->snapshots.mailbox;
    settings->statuses = publisher->statuses.mailbox;
}

static bool is_due(const struct publication *publication, const struct dashboard *dashboard,
                   int64_t now_us)
{
    if (dashboard->phase == DASHBOARD_FINISHED)
        return publication->phase != DASHBOARD_FINISHED;
    return now_us >= publication->rest.until_us &&
           (dashboard->phase != publication->phase ||
            stream_version(dashboard->analysis->stream) != publication->version);
}

static void publish_if_due(struct publication *publication, struct dashboard *dashboard)
{
    int64_t now_us = g_get_monotonic_time();
    if (!is_due(publication, dashboard, now_us) || !mailbox_is_awaited(publication->mailbox))
        return;
    struct output *out = output_new_in_memory();
    publication->write(dashboard, out);
    mailbox_put(publication->mailbox, output_free_to_bytes(out));
    rest_after_work(&publication->rest, now_us, PAGE_PERIOD_US);
    publication->phase = dashboard->phase;
    publication->version = stream_version(dashboard->analysis->stream);
}

void publisher_attend(struct publisher *publisher, struct dashboard *dashboard)
{
    publish_if_due(&publisher->snapshots, dashboard);
    publish_if_due(&publisher->statuses, dashboard);
}
