/* The functions and lines that the rest of a snapshot refers to by number. */
#include "reader/base/text.h"
#include "reader/dashboard/snapshot.h"

enum { NO_CODE = -1, LONGEST_NAME = 400 };

int snapshot_code_number(struct snapshot *snapshot, const struct code *code)
{
    if (!code)
        return NO_CODE;
    if (!g_hash_table_contains(snapshot->code_numbers, code)) {
        g_ptr_array_add(snapshot->codes, (void *)code);
        g_hash_table_insert(snapshot->code_numbers, (void *)code,
                            GUINT_TO_POINTER(snapshot->codes->len));
    }
    return GPOINTER_TO_INT(g_hash_table_lookup(snapshot->code_numbers, code)) - 1;
}

void snapshot_frames(struct snapshot *snapshot, uint32_t stack, unsigned most)
{
    struct json *json = &snapshot->json;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    folded_path(snapshot->dashboard->analysis->folding, stack, GRAIN_LINE, path);
    bool lacks_callers = pruning_find(snapshot->dashboard->pruning, stack) && path->len &&
                         place_is_marker(&((const struct code *)path->pdata[path->len - 1])->place);
    g_ptr_array_set_size(path, (int)path->len - lacks_callers);
    json_open(json, "frames", '[');
    for (unsigned i = 0; i < MIN(path->len, most); i++)
        json_signed(json, NULL, snapshot_code_number(snapshot, path->pdata[i]));
    json_close(json, ']');
    json_unsigned_or_null(json, "depth", !lacks_callers, path->len);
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
    write_name(json, "name", code->label);
    if (!g_str_equal(function->name, code->label))
        write_name(json, "fullName", function->name);
    write_name(json, "module", code->at[GRAIN_MODULE]->label);
    if (code->place.location.file)
        write_name(json, "file", path_last_component(code->place.location.file));
    if (code_is_line(code))
        json_unsigned(json, "line", code->place.location.line);
    json_close(json, '}');
}

void snapshot_codes(struct snapshot *snapshot)
{
    json_open(&snapshot->json, "codes", '[');
    for (unsigned i = 0; i < snapshot->codes->len; i++)
        write_code(snapshot, snapshot->codes->pdata[i]);
    json_close(&snapshot->json, ']');
}
