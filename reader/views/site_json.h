/* The keys that every JSON view gives to figures, sites and profiles. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/profile.h"
#include "reader/analyses/stats.h"
#include "reader/base/json.h"
#include "reader/views/stacks.h"

/* "bytes" and "blocks". */
void json_amount(struct json *json, struct amount amount);

/* "function" and "module", and for a line "file" and "line". `code` may be NULL. */
void json_code(struct json *json, const struct code *code);

/* "certainty" and "note". */
void json_certainty(struct json *json, const struct profile *profile);

/* A number for each of the quantities. */
void json_quantities(struct json *json, const struct quantity *quantities, const uint64_t *numbers,
                     bool known);

/* An array of the first `top` struct site, or of all for 0, with their stacks. `sites` may be NULL.
 * With the `profile` that they are of, each has its errors and details too. */
void json_sites(struct json *json, const char *key, const GArray *sites, uint64_t top,
                struct stack_printer *printer, const struct profile *profile);

static inline void json_figure(struct json *json, const char *key, struct figure figure)
{
    json_unsigned_or_null(json, key, figure.known, figure.value);
}

/* "share", which is null if `whole` is 0. */
void json_share(struct json *json, uint64_t part, uint64_t whole);

/* "notes". It frees the sentences. */
void json_notes(struct json *json, GPtrArray *sentences);
