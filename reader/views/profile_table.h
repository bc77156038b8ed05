/* The table that a metric may have beside its sites. */
#pragma once

#include "reader/analyses/profile.h"
#include "reader/base/json.h"

/* Prints nothing if it has no rows. `top` is 0 for all of them. */
void print_profile_table(struct output *out, const struct profile *profile, uint64_t top);

/* The metric's `table_key`, with an object for each row; nothing if it has no table. */
void json_profile_table(struct json *json, const struct profile *profile);
