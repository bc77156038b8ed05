#include "reader/views/site_json.h"

void json_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "bytes", amount.bytes);
    json_unsigned(json, "blocks", amount.blocks);
}

void json_code(struct json *json, const struct code *code)
{
    const struct code *function = code ? code->at[GRAIN_FUNCTION] : NULL;
    json_string(json, "function", function ? function->name : NULL);
    json_string(json, "module", code ? code->at[GRAIN_MODULE]->name : NULL);
    if (code && code_is_line(code)) {
        json_string(json, "file", code->place.location.file);
        json_unsigned(json, "line", code->place.location.line);
    } else if (code && code_is_within_function(code)) {
        json_address(json, "offset", code->place.frame->offset);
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
