/* The holders of the reachable blocks, each with its chain and its largest sites. */
#pragma once

#include "reader/base/json.h"
#include "reader/views/report.h"
#include "reader/views/stacks.h"

void print_holders(struct output *out, struct analysis *analysis, const struct profile *profile,
                   uint64_t top);

/* The key "holders". */
void json_holders(struct json *json, struct analysis *analysis, struct stack_printer *printer,
                  uint64_t top);
