/* The named heaps' part of `stats`. Neither writes anything if there are none. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/json.h"

void print_named_heaps(struct output *out, const struct stats *stats);

/* The key "heaps". */
void json_named_heaps(struct json *json, const struct stats *stats);
