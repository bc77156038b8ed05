#include "reader/analyses/metrics/metric.h"

const struct metric *const all_metrics[] = {
    &peak_metric,        &leaks_metric,   &unreachable_metric,  &holders_metric,
    &allocations_metric, &bytes_metric,   &temporary_metric,    &lifetime_metric,
    &growth_metric,      &realloc_metric, &cross_thread_metric, &rss_metric,
    &pinned_metric,      &mapped_metric,  &span_metric,         NULL,
};

size_t quantity_count(const struct quantity *quantities)
{
    size_t count = 0;
    while (quantities && quantities[count].key)
        count++;
    return count;
}

int metric_compare(const struct metric *metric, struct site a, struct site b)
{
    int order = metric->rank ? larger_first(metric->rank(a.details), metric->rank(b.details)) : 0;
    return order ? order : amount_compare(a.amount, b.amount, metric->order);
}

void details_add(const struct metric *metric, uint64_t *sum, const uint64_t *part)
{
    for (size_t i = 0; part && i < quantity_count(metric->details); i++)
        sum[i] = metric->details[i].is_maximum ? MAX(sum[i], part[i]) : sum[i] + part[i];
}
