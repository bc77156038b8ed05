/* The filters that are in force, as the options that set them. */
#include <inttypes.h>

#include "reader/base/units.h"
#include "reader/dashboard/snapshot.h"

static void write_option(struct snapshot *snapshot, const char *name, const char *value)
{
    g_autofree char *text = g_strdup_printf("--%s %s", name, value);
    snapshot_text(snapshot, NULL, text);
}

static void write_list(struct snapshot *snapshot, const char *name, char *const *values)
{
    for (; values && *values; values++)
        write_option(snapshot, name, *values);
}

static void write_moment(struct snapshot *snapshot, const char *name, struct moment moment)
{
    if (moment.base == MOMENT_UNSET)
        return;
    g_autofree char *value = g_strconcat(moment.base == MOMENT_BEFORE_END ? "-" : "",
                                         format_duration(moment.distance_ns).text, NULL);
    write_option(snapshot, name, value);
}

void snapshot_filters(struct snapshot *snapshot)
{
    const struct filter_settings *settings = &snapshot->stats->filter->settings;
    json_open(&snapshot->json, "filters", '[');
    write_moment(snapshot, "from", settings->from);
    write_moment(snapshot, "to", settings->to);
    if (settings->min_size)
        write_option(snapshot, "min-size", format_bytes(settings->min_size).text);
    if (settings->max_size != UINT64_MAX)
        write_option(snapshot, "max-size", format_bytes(settings->max_size).text);
    write_list(snapshot, "process", settings->processes);
    write_list(snapshot, "thread", settings->threads);
    write_list(snapshot, "function", settings->functions);
    if (settings->address) {
        g_autofree char *address = g_strdup_printf("%#" PRIx64, settings->address);
        write_option(snapshot, "address", address);
    }
    if (settings->older_than_ns)
        write_option(snapshot, "older-than", format_duration(settings->older_than_ns).text);
    if (settings->heap)
        write_option(snapshot, "heap", settings->heap);
    json_close(&snapshot->json, ']');
    json_bool(&snapshot->json, "startsLate", settings->from.base != MOMENT_UNSET);
}
