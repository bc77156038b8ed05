/* The metrics, and the outline of their stacks. */
#include "reader/base/text.h"
#include "reader/views/site_json.h"
#include "reader/web/snapshot.h"

enum { NO_CODE = -1, THE_REST = -2, LONGEST_NAME = 400, DEEPEST_STACK = 64 };

struct outline_writer {
    struct snapshot *snapshot;
    unsigned profile_count;
    GPtrArray *codes;    /* those that were referred to */
    GHashTable *numbers; /* by code: 1 more than its index there */
};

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
    json_close(json, '}');
}

static int number_of(struct outline_writer *writer, const struct code *code)
{
    if (!code)
        return NO_CODE;
    if (!g_hash_table_contains(writer->numbers, code)) {
        g_ptr_array_add(writer->codes, (void *)code);
        g_hash_table_insert(writer->numbers, (void *)code, GUINT_TO_POINTER(writer->codes->len));
    }
    return GPOINTER_TO_INT(g_hash_table_lookup(writer->numbers, code)) - 1;
}

static void write_frames(struct outline_writer *writer, uint32_t stack)
{
    struct json *json = &writer->snapshot->json;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    folded_path(writer->snapshot->dashboard->tree->folding, stack, GRAIN_LINE, path);
    json_open(json, "frames", '[');
    for (unsigned i = 0; i < MIN(path->len, DEEPEST_STACK); i++)
        json_signed(json, NULL, number_of(writer, path->pdata[i]));
    json_close(json, ']');
    json_unsigned(json, "depth", path->len);
}

static void write_entries(struct outline_writer *writer, const char *key, const GArray *entries)
{
    struct json *json = &writer->snapshot->json;
    json_open(json, key, '[');
    for (unsigned i = 0; i < entries->len; i++) {
        const struct outline_entry *entry = &g_array_index(entries, struct outline_entry, i);
        json_open(json, NULL, '{');
        json_unsigned(json, "parent", entry->parent);
        json_signed(json, "code", entry->is_rest ? THE_REST : number_of(writer, entry->code));
        if (entry->stack != NO_STACK)
            write_frames(writer, entry->stack);
        json_open(json, "amounts", '[');
        for (unsigned p = 0; p < writer->profile_count; p++) {
            if (!entry->amounts[p].blocks && !entry->amounts[p].bytes)
                continue;
            json_unsigned(json, NULL, p);
            json_unsigned(json, NULL, entry->amounts[p].bytes);
            json_unsigned(json, NULL, entry->amounts[p].blocks);
        }
        json_close(json, ']');
        snapshot_activity(writer->snapshot, &entry->activity);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_name(struct json *json, const char *key, const char *raw)
{
    g_autofree char *safe = text_safe(raw);
    g_autofree char *cut = text_cut_middle(safe, LONGEST_NAME);
    json_string(json, key, cut);
}

static void write_code(struct snapshot *snapshot, const struct code *code)
{
    struct json *json = &snapshot->json;
    const struct code *function = code->at[GRAIN_FUNCTION];
    json_open(json, NULL, '{');
    write_name(json, "name", function->short_name);
    if (!g_str_equal(function->name, function->short_name))
        write_name(json, "fullName", function->name);
    write_name(json, "module", code->at[GRAIN_MODULE]->name);
    if (code_is_line(code) && code->place.location.file) {
        write_name(json, "file", path_last_component(code->place.location.file));
        json_unsigned(json, "line", code->place.location.line);
    }
    json_close(json, '}');
}

static void write_outline(struct snapshot *snapshot, const GPtrArray *profiles)
{
    struct dashboard *dashboard = snapshot->dashboard;
    analysis_folding(dashboard->analysis);
    struct outline *outline = outline_new(dashboard->tree, dashboard->history, profiles);
    g_autoptr(GPtrArray) codes = g_ptr_array_new();
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    struct outline_writer writer = {snapshot, profiles->len, codes, numbers};
    write_entries(&writer, "branches", outline->branches);
    write_entries(&writer, "sites", outline->sites);
    write_entries(&writer, "stacks", outline->stacks);
    outline_free(outline);

    json_open(&snapshot->json, "codes", '[');
    for (unsigned i = 0; i < codes->len; i++)
        write_code(snapshot, codes->pdata[i]);
    json_close(&snapshot->json, ']');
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
