/* Which of a ring's ledgers tells most about its heap, and what that says in the trace's terms. */
#pragma once

#include "reader/sources/ledger/call_counts.h"
#include "reader/sources/ledger/ledger_copy.h"
#include "reader/sources/ring/code_map.h"

struct ledger_choice {
    struct code_map *code;
    ring_ref place; /* 0 if the ring has none that is of use */
    struct ledger_copy copy;
    struct ledger_status status;
    GArray *live; /* struct heap_line, settled */
    bool damaged;
};

/* `joined_ns` is when a recorder joined the process, or 0. `copy_mark` is as for
 * ledger_copy_take(). */
void ledger_choose(struct ledger_choice *choice, struct code_map *code, uint64_t joined_ns,
                   _Atomic uint32_t *copy_mark, bool with_censuses);
void ledger_choice_clear(struct ledger_choice *choice);

/* Each returns new, settled lines. A point may be said to hold more `bytes` than it does. */
GArray *ledger_lines_at_peak(const struct ledger_choice *choice);
GArray *ledger_lines_at_census(const struct ledger_choice *choice,
                               const struct ring_census *census);
GArray *ledger_lines_at_point(const struct ledger_choice *choice,
                              const struct ring_history_point *point);

/* The allocations that `reported` lacked. */
GArray *ledger_new_calls(const struct ledger_choice *choice, struct call_counts *reported);
