/* Writes the suppressions that would set apart the leaks of a verdict. */
#pragma once

#include "reader/analyses/check/check.h"
#include "reader/base/output.h"

/* Returns how many rules are new. */
unsigned print_suppressions(struct output *out, struct analysis *analysis,
                            const struct verdict *verdict);
