/* The parts of resident memory, as a phrase, a table and JSON. */
#pragma once

#include "reader/base/json.h"
#include "reader/model/rss_parts.h"

/* "allocator 194 MiB, files 97.2 MiB, heap 33.5 KiB": the parts that matter, largest first. The
 * caller frees it. */
char *describe_rss_parts(const struct rss_parts *parts);

/* Each adds `at_exit` if that is another measurement, and was made at an exit. */
void print_rss_parts(struct output *out, const struct rss_parts *parts,
                     const struct rss_parts *at_exit);
void json_rss_parts(struct json *json, const struct rss_parts *parts,
                    const struct rss_parts *at_exit);
