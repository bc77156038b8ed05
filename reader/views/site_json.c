#include "reader/views/site_json.h"

#include "reader/views/site_text.h"

void json_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "bytes", amount.bytes);
    json_unsigned(json, "blocks", amount.blocks);
}

void json_code(struct json *json, const struct code *code)
{
    const struct code *function = code ? code->at[GRAIN_FUNCTION] : NULL;
    json_string(json, "function", function ? function->name : NULL);
    json_string(json, "module", code ? code->at[GRAIN_MODULE]->label : NULL);
    if (code && code_is_line(code)) {
        json_string(json, "file", code->place.location.file);
        json_unsigned(json, "line", code->place.location.line);
    } else if (code && code_is_within_function(code)) {
        json_address(json, "offset", code->place.frame->offset);
    } else if (code && code->place_in_label && code->place.location.file) {
        json_string(json, "file", code->place.location.file);
        if (code_is_in_script_file(code))
            json_unsigned(json, "first_line", code->place.function_offset);
    } else if (code && code->place_in_label) {
        json_address(json, "offset", code->place.function_offset);
    }
}

void json_certainty(struct json *json, const struct profile *profile)
{
    static const char *const certainties[] = {
        [ANSWER_EXACT] = "exact",
        [ANSWER_ESTIMATED] = "estimated",
        [ANSWER_AT_LEAST] = "at_least",
        [ANSWER_UNKNOWN] = "unknown",
    };
    json_string(json, "certainty", certainties[profile->certainty]);
    json_string(json, "note", profile->caveat);
}

void json_quantities(struct json *json, const struct quantity *quantities, const uint64_t *numbers,
                     bool known)
{
    for (size_t i = 0; i < quantity_count(quantities); i++)
        json_unsigned_or_null(json, quantities[i].key, known && numbers[i] != UNKNOWN_FACT,
                              numbers[i]);
}

void json_sites(struct json *json, const char *key, const GArray *sites, uint64_t top,
                struct stack_printer *printer, const struct profile *profile)
{
    json_open(json, key, '[');
    for (unsigned i = 0; sites && i < rows_to_show(top, sites->len); i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        json_open(json, NULL, '{');
        json_amount(json, site->amount);
        if (profile && profile->sample_interval) {
            struct amount error =
                profile_error(profile, site->amount, profile_least_size(profile, site->stack));
            json_unsigned(json, "bytes_error", error.bytes);
            json_unsigned(json, "blocks_error", error.blocks);
        }
        if (profile)
            json_quantities(json, profile->metric->details, site->details, true);
        json_stack(printer, json, site->stack);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_share(struct json *json, uint64_t part, uint64_t whole)
{
    json_key(json, "share");
    if (whole)
        output_printf(json->out, "%.6g", (double)part / (double)whole);
    else
        output_text(json->out, "null");
}

void json_notes(struct json *json, GPtrArray *sentences)
{
    g_ptr_array_add(sentences, NULL);
    json_strings(json, "notes", (char **)sentences->pdata);
    g_ptr_array_unref(sentences);
}
