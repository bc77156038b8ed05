/* Single blocks, call by call: a fatal free, and the story of an address. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/analyses/blocks/address_story.h"
#include "reader/analyses/blocks/bad_frees.h"
#include "reader/base/json.h"

/* Prints nothing if no process died in one. Otherwise a blank line follows. */
void print_bad_frees(struct output *out, const struct analysis *analysis,
                     const struct bad_frees *frees);

/* The key "bad_frees". */
void json_bad_frees(struct json *json, const struct trace *trace, struct symbols *symbols,
                    const struct bad_frees *frees);

/* `frames` limits each stack; 0 shows all. */
void print_address_story(struct output *out, const struct address_story *story,
                         struct symbols *symbols, uint64_t frames);
