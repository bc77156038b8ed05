/* For the few short steps that threads must take one at a time. No signal handler runs within one,
 * so none is abandoned. The flag must be in memory that a fork wipes. */
#pragma once

#include <stdatomic.h>

#include "preload/system/signals.h"

struct turn {
    atomic_bool *is_taken;
    struct held_signals signals;
};

struct turn turn_take(atomic_bool *is_taken);
void turn_end(const struct turn *turn);

/* Until no other thread has the turn. */
void turn_await_end(const atomic_bool *is_taken);
