#include "reader/exports/monitoring.h"
#include "reader/exports/otlp/batch.h"

enum { METRIC_NAME = 1, METRIC_DESCRIPTION = 2, METRIC_UNIT = 3 };
enum { METRIC_GAUGE = 5, METRIC_SUM = 7, METRIC_HISTOGRAM = 9 };
enum { DATA_POINT = 1, DATA_TEMPORALITY = 2, DATA_IS_MONOTONIC = 3 };
enum { POINT_START = 2, POINT_TIME = 3 };
enum { NUMBER_AS_INT = 6, NUMBER_ATTRIBUTE = 7 };
enum { HISTOGRAM_COUNT = 4, HISTOGRAM_SUM = 5, HISTOGRAM_BUCKET = 6, HISTOGRAM_BOUND = 7 };
enum { CUMULATIVE = 2 };

/* In wall time. */
struct period {
    uint64_t start_ns, end_ns;
};

/* Opens a metric as far as its one data point. `data` is the field that says what kind it is. */
static void open_point(struct otlp_message *message, const struct series *series, unsigned data,
                       struct period period)
{
    static const char *const keys[] = {
        [METRIC_GAUGE] = "gauge", [METRIC_SUM] = "sum", [METRIC_HISTOGRAM] = "histogram"};
    otlp_open(message, OTLP_ITEM, NULL);
    otlp_string(message, METRIC_NAME, "name", series->otlp_name);
    otlp_string(message, METRIC_DESCRIPTION, "description", series->meaning);
    otlp_string(message, METRIC_UNIT, "unit", series->otlp_unit);
    otlp_open(message, data, keys[data]);
    if (data != METRIC_GAUGE)
        otlp_enum(message, DATA_TEMPORALITY, "aggregationTemporality", CUMULATIVE);
    if (data == METRIC_SUM)
        otlp_bool(message, DATA_IS_MONOTONIC, "isMonotonic", true);
    otlp_open_list(message, "dataPoints");
    otlp_open(message, DATA_POINT, NULL);
    otlp_fixed64(message, POINT_START, "startTimeUnixNano", period.start_ns);
    otlp_fixed64(message, POINT_TIME, "timeUnixNano", period.end_ns);
}

static void close_point(struct otlp_batch *batch)
{
    otlp_close(&batch->message);
    otlp_close_list(&batch->message);
    otlp_close(&batch->message);
    otlp_close(&batch->message);
    batch->items++;
}

static void put_figure(struct otlp_batch *batch, const struct series *series, struct figure figure,
                       struct period period)
{
    struct otlp_message *message = &batch->message;
    open_point(message, series, series->kind == SERIES_COUNTER ? METRIC_SUM : METRIC_GAUGE, period);
    otlp_fixed64(message, NUMBER_AS_INT, "asInt", MIN(figure.value, INT64_MAX));
    if (figure.estimated) {
        otlp_open_list(message, "attributes");
        otlp_open_attribute(message, NUMBER_ATTRIBUTE, "estimated");
        otlp_bool(message, ANY_BOOL, "boolValue", true);
        otlp_close_attribute(message);
        otlp_close_list(message);
    }
    close_point(batch);
}

static void put_sizes(struct otlp_batch *batch, const struct size_histogram *sizes,
                      struct period period)
{
    struct otlp_message *message = &batch->message;
    open_point(message, &size_series, METRIC_HISTOGRAM, period);
    otlp_fixed64(message, HISTOGRAM_COUNT, "count", sizes->count);
    otlp_double(message, HISTOGRAM_SUM, "sum", (double)sizes->sum);
    otlp_open_list(message, "bucketCounts");
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS; bucket++)
        otlp_fixed64(message, HISTOGRAM_BUCKET, NULL, sizes->buckets[bucket]);
    otlp_close_list(message);
    otlp_open_list(message, "explicitBounds");
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS - 1; bucket++)
        otlp_double(message, HISTOGRAM_BOUND, NULL, (double)size_bucket_bound(bucket));
    otlp_close_list(message);
    close_point(batch);
}

void otlp_add_metrics(struct otlp_batch *batch, const struct process_stats *entry,
                      struct stream_times times)
{
    const struct process *process = entry->process;
    uint64_t start_ns = MAX(process->start_ns, times.from_ns);
    uint64_t end_ns = process_lasted_until(process, times.to_ns) ? times.to_ns : process->end_ns;
    struct period period = {(uint64_t)trace_wall_ns(batch->trace, start_ns),
                            (uint64_t)trace_wall_ns(batch->trace, MAX(start_ns, end_ns))};
    otlp_batch_enter(batch, process);
    for (const struct series *series = all_series; series->otlp_name; series++) {
        struct figure figure = series->of(entry);
        if (figure.known)
            put_figure(batch, series, figure, period);
    }
    struct size_histogram sizes = {0};
    if (size_histogram_add(&sizes, &entry->figures))
        put_sizes(batch, &sizes, period);
}
