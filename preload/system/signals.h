/* Keeps signal handlers out of the short steps in which they could not record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct held_signals {
    bool held;
    uint64_t program_mask;
};

static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* Blocks all but those that a fault raises. */
struct held_signals signals_hold(void);

void signals_release(const struct held_signals *signals);
