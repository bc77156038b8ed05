/* The metrics, and the outline of their stacks. */
#include "reader/dashboard/snapshot.h"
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
    snapshot_text(snapshot, "headline", profile->headline);
    write_total(json, "runtime", &profile->runtime);
    write_total(json, "suppressed", &profile->suppressed);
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
    struct dashboard *dashboard = snapshot->dashboard;
    analysis_folding(dashboard->analysis);
    struct outline *outline = outline_new(dashboard->tree, dashboard->history, profiles);
    write_entries(snapshot, "branches", outline->branches);
    write_entries(snapshot, "sites", outline->sites);
    write_entries(snapshot, "stacks", outline->stacks);
    outline_free(outline);
}

void snapshot_profiles(struct snapshot *snapshot)
{
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    json_open(&snapshot->json, "metrics", '[');
    for (const struct metric *const *metric = all_metrics; *metric; metric++) {
        struct profile *profile = analysis_profile(snapshot->dashboard->analysis, *metric);
        g_ptr_array_add(profiles, profile);
        write_metric(snapshot, profile);
    }
    json_close(&snapshot->json, ']');
    write_outline(snapshot, profiles);
}
