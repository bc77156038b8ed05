/* Reads and moves machine code. Only a build for x86-64 with Zydis can. */
#pragma once

#include <stdint.h>

#include "reader/base/error.h"

struct code {
    const uint8_t *bytes;
    uint64_t address;
    size_t size;      /* of the function */
    size_t available; /* with what follows it, up to the next function at most */
};

/* An instruction that has been copied. A thread that is at `from` may go on at `to`. */
struct move {
    uint64_t from, to;
};

/* Writes code that does what the function does, once its first bytes have been overwritten: its
 * first instructions, and a jump to the rest. Appends a struct move for each of those but the
 * first. Fails with the reason, as a clause, if that cannot be done safely. */
bool instructions_relocate(const struct code *function, uint8_t *trampoline, size_t capacity,
                           uint64_t address, GArray *moves, GError **error);

/* Appends, as uint64_t, the targets of its direct jumps that leave it. */
void instructions_find_exits(const struct code *function, GArray *targets);
