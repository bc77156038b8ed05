/* The metrics, and the outline of their stacks. */
#include "reader/analyses/certainty.h"
#include "reader/analyses/metrics/unreachable.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/dashboard/snapshot.h"
#include "reader/views/rss_parts.h"
#include "reader/views/site_json.h"

enum { THE_REST = -2, DEEPEST_STACK = 64 };

static void write_total(struct json *json, const char *key, const struct site_list *list)
{
    json_open(json, key, '{');
    json_amount(json, list->total);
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
        parts ? g_strdup_printf("%s When measured, its parts were %s.", profile->headline, parts)
              : NULL;
    snapshot_text(snapshot, "headline", parts ? with_parts : profile->headline);
    write_total(json, "runtime", &profile->runtime);
    write_total(json, "suppressed", &profile->suppressed);
    json_unsigned(json, "sampleInterval", profile->sample_interval);
    snapshot_quantities(json, "details", metric->details);
    snapshot_tables(snapshot, profile);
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

static void write_ranks(struct json *json, const struct outline_entry *entry)
{
    json_open(json, "ranks", '{');
    for (unsigned p = 0; all_metrics[p]; p++)
        if (entry->details[p] && all_metrics[p]->rank)
            json_unsigned(json, all_metrics[p]->name, all_metrics[p]->rank(entry->details[p]));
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
    FOR_EACH (const struct dated_amount, dated, dates) {
        json_unsigned(json, NULL, dated->key);
        json_unsigned(json, NULL, dated->first);
        json_unsigned(json, NULL, dated->last - dated->first);
        write_signed_amount(json, dated->amount);
    }
    json_close(json, ']');
}

static void write_entries(struct snapshot *snapshot, const char *key, const GArray *entries)
{
    struct json *json = &snapshot->json;
    json_open(json, key, '[');
    FOR_EACH (const struct outline_entry, entry, entries) {
        json_open(json, NULL, '{');
        json_unsigned(json, "parent", entry->parent);
        json_signed(json, "code",
                    entry->is_rest ? THE_REST : snapshot_code_number(snapshot, entry->code));
        if (entry->stack != NO_STACK)
            snapshot_frames(snapshot, entry->stack, DEEPEST_STACK);
        if (entry->is_leaf)
            json_unsigned(json, "site", entry->site);
        if (entry->details) {
            write_details(json, entry);
            write_ranks(json, entry);
        }
        if (entry->least_size)
            json_unsigned(json, "leastSize", entry->least_size);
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

static struct profile *unreachable_in_process(const struct snapshot *snapshot)
{
    struct analysis *analysis = snapshot->dashboard->analysis;
    struct profile *profile = profile_new(&unreachable_metric);
    const struct scan_survey *survey = &snapshot->stats->all.scan;
    char *caveat = scan_survey_caveat(survey);
    g_ptr_array_add(profile->details, caveat);
    profile->caveat = caveat;
    profile->certainty = judge_scans(*survey);
    const char *reason;
    const struct scan *scan = scans_find(&analysis->tally->scans, snapshot->process->process,
                                         INSPECT_UNREACHABLE, &reason);
    if (!scan) {
        profile->certainty = ANSWER_UNKNOWN;
        return profile;
    }
    profile_add_unreachable(profile, analysis, &scan, 1);
    profile_set_headline(profile, "Unreachable in this process: %s.",
                         format_amount(profile->metric, profile->main.total).text);
    return profile;
}

static struct profile *profile_of_process(const struct snapshot *snapshot,
                                          const struct metric *metric)
{
    if (metric == &unreachable_metric)
        return unreachable_in_process(snapshot);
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
