/* A streaming JSON writer. What it writes is valid UTF-8 without control characters, whatever the
 * strings hold. Each `key` is plain ASCII, or NULL for an array's element or a top-level value. */
#pragma once

#include "reader/base/output.h"

struct json {
    struct output *out;
    bool after_value;
};

/* Writes what precedes a value; the caller then writes one value to `json->out`. Inline, so that
 * the length of a literal key is known when compiling. */
static inline void json_key(struct json *json, const char *key)
{
    if (json->after_value)
        output_text(json->out, ", ");
    json->after_value = true;
    if (key) {
        output_char(json->out, '"');
        output_text(json->out, key);
        output_text(json->out, "\": ");
    }
}

static inline void json_open(struct json *json, const char *key, char bracket)
{
    json_key(json, key);
    output_char(json->out, bracket);
    json->after_value = false;
}

static inline void json_close(struct json *json, char bracket)
{
    output_char(json->out, bracket);
    json->after_value = true;
}

/* Follows a top-level value. */
static inline void json_end_line(struct json *json)
{
    output_char(json->out, '\n');
    json->after_value = false;
}

/* Writes a string with its quotes, or null for NULL. A byte that is not UTF-8 becomes U+FFFD. */
void json_quote(struct output *out, const char *raw);

static inline void json_string(struct json *json, const char *key, const char *raw)
{
    json_key(json, key);
    json_quote(json->out, raw);
}

static inline void json_unsigned(struct json *json, const char *key, uint64_t number)
{
    json_key(json, key);
    output_unsigned(json->out, number);
}

static inline void json_signed(struct json *json, const char *key, int64_t number)
{
    json_key(json, key);
    output_signed(json->out, number);
}

/* As a string, "0x...", since many readers keep only 53 bits of a number. */
static inline void json_address(struct json *json, const char *key, uint64_t address)
{
    json_key(json, key);
    output_char(json->out, '"');
    output_hex(json->out, address);
    output_char(json->out, '"');
}

void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
void json_unsigned_or_null(struct json *json, const char *key, bool known, uint64_t number);

/* An array of strings; `strings` ends with NULL. */
void json_strings(struct json *json, const char *key, char *const *strings);
