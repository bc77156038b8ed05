/* What `check` prints. The layout is that of each offending process's sites. */
#pragma once

#include "reader/analyses/check/check.h"
#include "reader/views/report.h"

void print_verdict_text(struct output *out, struct analysis *analysis,
                        const struct verdict *verdict, const struct report_layout *layout);
void print_verdict_json(struct output *out, struct analysis *analysis,
                        const struct verdict *verdict, const struct report_layout *layout);

/* A new array of sentences, as raw text: what the check could not see. */
GPtrArray *describe_verdict_limits(const struct verdict *verdict);
