/* Finds a program's own allocator wrappers from how they are used. In doubt, a function is none. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/site_totals.h"

/* A new array of the functions (struct code) that do no more than allocate what their callers ask
 * for. Looks up every frame that led to an allocation. */
GPtrArray *find_wrappers(struct codes *codes, const struct site_totals *totals);
