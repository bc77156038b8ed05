/* The heap at a point of a ledger's history. The point names its largest stacks, and the others are
 * taken to hold what they did at the census before it. */
#pragma once

#include "reader/sources/ledger/ledger_choice.h"

/* New, settled lines. A point may be said to hold more `bytes` than it does. */
GArray *ledger_lines_at_point(const struct ledger_choice *choice,
                              const struct ring_history_point *point, uint64_t bytes);
