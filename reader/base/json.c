#include "reader/base/json.h"

static bool stands_for_itself(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Some readers split lines at the separators, and a terminal obeys the controls. */
static bool needs_number(gunichar character)
{
    return g_unichar_iscntrl(character) || character == 0x2028 || character == 0x2029;
}

/* Writes the character at `raw`, and returns the next. */
static const char *write_special(struct output *out, const char *raw)
{
    gunichar character = g_utf8_get_char_validated(raw, -1);
    if (!g_unichar_validate(character)) {
        output_text(out, "\\ufffd");
        return raw + 1;
    }
    const char *next = g_utf8_next_char(raw);
    if (character == '"' || character == '\\')
        output_printf(out, "\\%c", *raw);
    else if (character == '\n')
        output_text(out, "\\n");
    else if (needs_number(character))
        output_printf(out, "\\u%04x", character);
    else
        output_bytes(out, raw, (size_t)(next - raw));
    return next;
}

void json_quote(struct output *out, const char *raw)
{
    if (!raw) {
        output_text(out, "null");
        return;
    }
    output_char(out, '"');
    while (*raw) {
        size_t plain = 0;
        while (stands_for_itself(raw[plain]))
            plain++;
        output_bytes(out, raw, plain);
        raw += plain;
        if (*raw)
            raw = write_special(out, raw);
    }
    output_char(out, '"');
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_key(json, key);
    output_text(json->out, value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
    json_string(json, key, NULL);
}

void json_unsigned_or_null(struct json *json, const char *key, bool known, uint64_t number)
{
    if (known)
        json_unsigned(json, key, number);
    else
        json_null(json, key);
}

void json_strings(struct json *json, const char *key, char *const *strings)
{
    json_open(json, key, '[');
    for (; *strings; strings++)
        json_string(json, NULL, *strings);
    json_close(json, ']');
}
