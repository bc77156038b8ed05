/* The metrics, and the outline of their stacks. */
#include "reader/base/units.h"
#include "reader/dashboard/snapshot.h"
#include "reader/views/rss_parts.h"
#include "reader/views/site_json.h"

enum { THE_REST = -2, DEEPEST_STACK = 64, MOST_TABLE_ROWS = 30 };

static void write_total(struct json *json, const char *key, const struct site_list *list)
{
    json_open(json, key, '{');
    json_amount(json, list->total);
    json_close(json, '}');
}

static void write_quantities(struct json *json, const char *key, const struct quantity *quantities)
{
    static const char *const units[] = {[UNIT_COUNT] = "count",
                                        [UNIT_BYTES] = "bytes",
                                        [UNIT_NS] = "ns",
                                        [UNIT_ID] = "id",
                                        [UNIT_TEXT] = "text"};
    json_open(json, key, '[');
    for (size_t i = 0; i < quantity_count(quantities); i++) {
        json_open(json, NULL, '{');
        json_string(json, "key", quantities[i].key);
        json_string(json, "heading", quantities[i].heading ? quantities[i].heading : "");
        json_string(json, "unit", units[quantities[i].unit]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_table(struct snapshot *snapshot, const struct profile *profile)
{
    struct json *json = &snapshot->json;
    const struct quantity *columns = profile->metric->columns;
    size_t width = quantity_count(columns);
    size_t rows = profile->cells->len / width;
    json_open(json, "table", '{');
    json_string(json, "title", profile->metric->table_title);
    write_quantities(json, "columns", columns);
    json_open(json, "rows", '[');
    for (size_t row = 0; row < MIN(rows, MOST_TABLE_ROWS); row++) {
        const union cell *cells = &g_array_index(profile->cells, union cell, row * width);
        json_open(json, NULL, '[');
        for (size_t i = 0; i < width; i++)
            if (columns[i].unit == UNIT_TEXT)
                snapshot_text(snapshot, NULL, cells[i].text ? cells[i].text : "");
            else
                json_unsigned(json, NULL, cells[i].number);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_unsigned(json, "more", rows - MIN(rows, MOST_TABLE_ROWS));
    json_close(json, '}');
}

static void write_metric(struct snapshot *snapshot, const struct profile *profile)
{
    struct json *json = &snapshot->json;
    const struct metric *metric = profile->metric;
    json_open(json, NULL, '{');
    json_string(json, "name", metric->name);
    json_string(json, "title", metric->title);
    json_string(json, "noun", metric->noun);
    json_bool(json, "byBytes", metric->order == BY_BYTES);
    json_certainty(json, profile);
    g_autofree char *parts = profile->rss.processes ? describe_rss_parts(&profile->rss) : NULL;
    g_autofree char *with_parts =
        parts ? g_strdup_printf("%s Of that: %s.", profile->headline, parts) : NULL;
    snapshot_text(snapshot, "headline", parts ? with_parts : profile->headline);
    write_total(json, "runtime", &profile->runtime);
    write_total(json, "suppressed", &profile->suppressed);
    json_unsigned(json, "sampleInterval", profile->sample_interval);
    write_quantities(json, "details", metric->details);
    if (profile->cells->len)
        write_table(snapshot, profile);
    json_close(json, '}');
}

static void write_amounts(struct json *json, const struct outline_entry *entry)
{
    json_open(json, "amounts", '[');
    for (unsigned p = 0; p < MOST_OUTLINED_PROFILES; p++) {
        if (!entry->amounts[p].blocks && !entry->amounts[p].bytes)
            continue;
        json_unsigned(json, NULL, p);
        json_unsigned(json, NULL, entry->amounts[p].bytes);
        json_unsigned(json, NULL, entry->amounts[p].blocks);
    }
    json_close(json, ']');
}

static void write_details(struct json *json, const struct outline_entry *entry)
{
    json_open(json, "details", '{');
    for (unsigned p = 0; all_metrics[p]; p++) {
        if (!entry->details[p])
            continue;
        json_open(json, all_metrics[p]->name, '[');
        for (size_t i = 0; i < quantity_count(all_metrics[p]->details); i++)
            json_unsigned(json, NULL, entry->details[p][i]);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void write_signed_amount(struct json *json, struct amount amount)
{
    json_signed(json, NULL, (int64_t)amount.bytes);
    json_signed(json, NULL, (int64_t)amount.blocks);
}

static void write_cells(struct json *json, const struct activity *activity)
{
    json_open(json, "cells", '[');
    for (uint32_t i = 0; i < activity->count; i++) {
        json_unsigned(json, NULL, activity->cells[i].slice);
        write_signed_amount(json, activity->cells[i].allocated);
        write_signed_amount(json, activity->cells[i].alive);
        write_signed_amount(json, activity->cells[i].change);
        write_signed_amount(json, activity->cells[i].since_peak);
    }
    json_close(json, ']');
}

static void write_dates(struct json *json, const GArray *dates)
{
    json_open(json, "dates", '[');
    for (unsigned i = 0; i < dates->len; i++) {
        struct dated_amount dated = g_array_index(dates, struct dated_amount, i);
        json_unsigned(json, NULL, dated.key);
        json_unsigned(json, NULL, dated.first);
        json_unsigned(json, NULL, dated.last - dated.first);
        json_unsigned(json, NULL, dated.amount.bytes);
        json_unsigned(json, NULL, dated.amount.blocks);
    }
    json_close(json, ']');
}

static void write_entries(struct snapshot *snapshot, const char *key, const GArray *entries)
{
    struct json *json = &snapshot->json;
    json_open(json, key, '[');
    for (unsigned i = 0; i < entries->len; i++) {
        const struct outline_entry *entry = &g_array_index(entries, struct outline_entry, i);
        json_open(json, NULL, '{');
        json_unsigned(json, "parent", entry->parent);
        json_signed(json, "code",
                    entry->is_rest ? THE_REST : snapshot_code_number(snapshot, entry->code));
        if (entry->stack != NO_STACK)
            snapshot_frames(snapshot, entry->stack, DEEPEST_STACK);
        if (entry->is_leaf)
            json_unsigned(json, "site", entry->site);
        if (entry->details)
            write_details(json, entry);
        write_amounts(json, entry);
        write_cells(json, &entry->activity);
        if (entry->dates)
            write_dates(json, entry->dates);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_outline(struct snapshot *snapshot, const GPtrArray *profiles)
{
    /* A file has an outline for each process, so those are smaller. */
    enum { HALVINGS_FOR_PROCESS = 2 };
    struct dashboard *dashboard = snapshot->dashboard;
    struct folding *folding = analysis_folding(dashboard->analysis);
    struct outliner *outliner =
        snapshot->process ? outliner_new(folding, dashboard->pruning) : dashboard->outliner;
    struct outline *outline = outline_new(outliner, snapshot->history, profiles,
                                          snapshot->process ? HALVINGS_FOR_PROCESS : 0);
    if (snapshot->process)
        outliner_free(outliner);
    write_entries(snapshot, "branches", outline->branches);
    write_entries(snapshot, "sites", outline->sites);
    write_entries(snapshot, "stacks", outline->stacks);
    outline_free(outline);
}

/* A metric's own headline speaks of all processes. */
static void set_headline_of_process(struct profile *profile, const struct stats *stats)
{
    struct amount_text total = format_amount(profile->metric, profile->main.total);
    if (profile->metric == &peak_metric)
        profile_set_headline(
            profile, "Its heap peaked at %s, %s after the start.", total.text,
            format_duration(stats->all.peak_time_ns.value - stats->times.start_ns).text);
    else if (profile->metric == &leaks_metric)
        profile_set_headline(profile, "Not freed by this process: %s.", total.text);
}

static struct profile *profile_of_process(const struct snapshot *snapshot,
                                          const struct metric *metric)
{
    if (metric != &peak_metric && metric != &leaks_metric && metric != &allocations_metric &&
        metric != &bytes_metric) {
        struct profile *profile = profile_new(metric);
        profile->certainty = ANSWER_UNKNOWN;
        profile->caveat =
            "This is kept only for all processes together. For one, use --process PID.";
        return profile;
    }
    struct profile *profile = analysis_profile_of_process(
        snapshot->dashboard->analysis, metric, snapshot->stats, snapshot->process->totals);
    if (profile->certainty != ANSWER_UNKNOWN)
        set_headline_of_process(profile, snapshot->stats);
    return profile;
}

void snapshot_profiles(struct snapshot *snapshot)
{
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    json_open(&snapshot->json, "metrics", '[');
    for (const struct metric *const *metric = all_metrics; *metric; metric++) {
        struct profile *profile = snapshot->process
                                      ? profile_of_process(snapshot, *metric)
                                      : analysis_profile(snapshot->dashboard->analysis, *metric);
        g_ptr_array_add(profiles, profile);
        write_metric(snapshot, profile);
    }
    json_close(&snapshot->json, ']');
    write_outline(snapshot, profiles);
}
