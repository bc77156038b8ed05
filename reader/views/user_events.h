/* The details of a program's own events, as text and as JSON. */
#pragma once

#include "reader/base/json.h"
#include "reader/model/payload.h"

void print_user_event(struct output *out, const struct trace *trace, const struct event *event);
void json_user_event(struct json *json, const struct trace *trace, const struct event *event);

/* For a field that is neither a string nor bytes. */
void print_number_field(struct output *out, const struct field_value *value);

/* Writes ` name=value` for each field. `payload` may be NULL. */
void print_fields(struct output *out, const struct trace *trace, const struct payload *payload);

/* Adds a key for each field to the open object. `payload` may be NULL. Bytes are hexadecimal, and
 * a number that is not finite is null. */
void json_fields(struct json *json, const struct trace *trace, const struct payload *payload);
void json_field(struct json *json, const struct field_value *value);

/* Adds "trace_id", "span_id", "parent_id" and "trace_flags" to the open object. */
void json_span_context(struct json *json, const struct span_context *context);
