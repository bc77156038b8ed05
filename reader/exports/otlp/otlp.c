/* Spans and metrics for OpenTelemetry: lines of JSON in a file, or requests to a receiver. */
#include "reader/base/containers.h"
#include "reader/base/messages.h"
#include "reader/base/units.h"
#include "reader/exports/monitoring.h"
#include "reader/exports/otlp/batch.h"
#include "reader/exports/otlp/sender.h"

enum { LONGEST_SPAN_DELAY_US = 1000 * 1000 };

/* The way that one signal goes. */
struct channel {
    struct otlp_endpoint endpoint;
    struct otlp_batch batch;
    struct output *out; /* at most one of these two is set */
    struct otlp_sender *sender;
    bool has_warned;
};

struct otlp {
    GHashTable *attributes;
    struct channel channels[OTLP_SIGNAL_COUNT];
    uint64_t reported_ns; /* the time of the last metrics */
};

static const char *const item_nouns[] = {[OTLP_TRACES] = "span", [OTLP_METRICS] = "data point"};

/* Settings. */

static void clear_settings(struct otlp *otlp)
{
    g_clear_pointer(&otlp->attributes, g_hash_table_unref);
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_COUNT; signal++)
        otlp_endpoint_clear(&otlp->channels[signal].endpoint);
}

static bool read_endpoints(struct otlp *otlp, const char *base_url, GError **error)
{
    bool has_any = false;
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_COUNT; signal++) {
        struct otlp_endpoint *endpoint = &otlp->channels[signal].endpoint;
        if (!otlp_endpoint_read(endpoint, signal, base_url, error))
            return false;
        has_any |= endpoint->target.url != NULL;
    }
    return has_any || fail(error, "name a file with -o OUT, or a receiver with --endpoint URL or "
                                  "OTEL_EXPORTER_OTLP_ENDPOINT");
}

/* Call clear_settings() afterwards, also on failure. */
static bool read_settings(struct otlp *otlp, const struct export_settings *settings, bool to_file,
                          GError **error)
{
    *otlp = (struct otlp){.attributes = otlp_resource_attributes(error)};
    if (!otlp->attributes)
        return false;
    if (to_file)
        return !settings->endpoint || fail(error, "give either -o or --endpoint, not both");
    return read_endpoints(otlp, settings->endpoint, error);
}

static bool check_destination(const struct export_settings *settings, bool has_output,
                              GError **error)
{
    struct otlp otlp;
    bool is_sound = read_settings(&otlp, settings, has_output, error);
    clear_settings(&otlp);
    return is_sound && (has_output || http_client_load(error));
}

/* Channels. */

static void open_channel(struct otlp *otlp, enum otlp_signal signal, const struct export_job *job)
{
    struct channel *channel = &otlp->channels[signal];
    channel->batch = (struct otlp_batch){
        .signal = signal,
        .trace = job->trace,
        .attributes = otlp->attributes,
        /* A recording may have come from anywhere. */
        .host = job->live ? g_get_host_name() : NULL,
    };
    otlp_message_init(&channel->batch.message, job->out ? OTLP_JSON : channel->endpoint.encoding);
    channel->out = job->out;
    if (channel->endpoint.target.url)
        channel->sender = otlp_sender_start(&channel->endpoint, job->live);
}

static bool is_used(const struct channel *channel)
{
    return channel->out || channel->sender;
}

static void flush(struct channel *channel)
{
    uint64_t items = channel->batch.items;
    if (!items)
        return;
    GBytes *request = otlp_batch_take(&channel->batch);
    if (channel->sender) {
        otlp_sender_put(channel->sender, request, items);
        return;
    }
    output_bytes(channel->out, g_bytes_get_data(request, NULL), g_bytes_get_size(request));
    output_flush(channel->out);
    g_bytes_unref(request);
}

static void warn_of_first_drop(struct channel *channel)
{
    if (!channel->sender || channel->has_warned)
        return;
    struct otlp_delivery delivery = otlp_sender_delivery(channel->sender);
    channel->has_warned = delivery.dropped != 0;
    if (channel->has_warned)
        print_note("dropping %ss for %s: %s", item_nouns[channel->batch.signal],
                   channel->endpoint.shown_url, delivery.problem);
}

/* Waits for the sender, and says how it fared. False if it dropped anything. */
static bool account_for(struct channel *channel)
{
    struct otlp_delivery delivery = otlp_sender_join(channel->sender);
    const char *noun = item_nouns[channel->batch.signal];
    g_autofree char *sent =
        g_strdup_printf("sent %s %s%s to %s", format_count(delivery.sent).text, noun,
                        plural(delivery.sent), channel->endpoint.shown_url);
    if (delivery.dropped)
        print_note("%s, and dropped %s: %s", sent, format_count(delivery.dropped).text,
                   delivery.problem);
    else
        print_note("%s", sent);
    return !delivery.dropped;
}

/* All are closed before any is waited for, so that their timeouts run together. */
static bool close_channels(struct otlp *otlp)
{
    struct channel *end = otlp->channels + OTLP_SIGNAL_COUNT;
    for (struct channel *channel = otlp->channels; channel < end; channel++) {
        flush(channel);
        otlp_message_clear(&channel->batch.message);
        if (channel->sender)
            otlp_sender_close(channel->sender);
    }
    bool is_whole = true;
    for (struct channel *channel = otlp->channels; channel < end; channel++)
        if (channel->sender)
            is_whole &= account_for(channel);
    return is_whole;
}

/* Reading. */

static void end_span(void *state, struct span *span)
{
    struct channel *channel = state;
    if (!is_used(channel) || !span->shown || span->cut == SPAN_NO_BEGINNING)
        return;
    otlp_add_span(&channel->batch, span);
    if (otlp_batch_is_full(&channel->batch))
        flush(channel);
}

/* A process is reported once more after its end, and then no longer. */
static void report_metrics(struct otlp *otlp, const struct export_job *job)
{
    struct channel *channel = &otlp->channels[OTLP_METRICS];
    if (!is_used(channel))
        return;
    struct stats *stats = stats_new(job->tally, true);
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        if (!process_is_sum(entry->process) &&
            process_lasted_until(entry->process, otlp->reported_ns))
            otlp_add_metrics(&channel->batch, entry, stats->times);
        if (otlp_batch_is_full(&channel->batch))
            flush(channel);
    }
    flush(channel);
    otlp->reported_ns = stats->times.to_ns;
    stats_free(stats);
}

static void read_source(struct otlp *otlp, struct export_job *job)
{
    struct channel *traces = &otlp->channels[OTLP_TRACES];
    stream_follow_spans(
        job->stream,
        &(struct span_observer){.begin = otlp_place_span, .end = end_span, .state = traces});
    uint64_t metrics_due_ns = 0;
    int64_t spans_due_us = 0;
    while (export_advance(job)) {
        if (job->live)
            stream_merge_old_threads(job->stream);
        if (report_is_due(job, &metrics_due_ns)) {
            report_metrics(otlp, job);
            flush(traces); /* a batch refers to its processes */
            stream_merge_old_processes(job->stream);
        }
        if (job->live && g_get_monotonic_time() >= spans_due_us) {
            spans_due_us = g_get_monotonic_time() + LONGEST_SPAN_DELAY_US;
            flush(traces);
            warn_of_first_drop(traces);
            warn_of_first_drop(&otlp->channels[OTLP_METRICS]);
        }
    }
    report_metrics(otlp, job);
}

static bool write_otlp(struct export_job *job, GError **error)
{
    struct otlp otlp;
    bool written = read_settings(&otlp, job->settings, job->out != NULL, error);
    if (written) {
        for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_COUNT; signal++)
            open_channel(&otlp, signal, job);
        read_source(&otlp, job);
        written = close_channels(&otlp) || fail(error, "not everything was delivered");
    }
    clear_settings(&otlp);
    return written;
}

const struct export_format otlp_format = {
    .name = "otlp",
    .summary = "Spans and heap metrics for OpenTelemetry",
    .extensions = {".otlp", ".otlp.jsonl"},
    .options = EXPORT_TAKES_FOLLOW | EXPORT_TAKES_INTERVAL | EXPORT_TAKES_ENDPOINT,
    .check_destination = check_destination,
    .write = write_otlp,
};
