/* A walk depends only on its origin and on the words that it read. While those words are the same,
 * so is the stack, and comparing them needs no load whose address depends on the stack. */
#pragma once

#include <stdint.h>

struct check {
    const uintptr_t *slot;
    uintptr_t expected;
};

static inline struct check check_that_fails(void)
{
    static const uintptr_t zero;
    return (struct check){&zero, 1};
}

/* Goes down from `check` to the first that fails; every list starts with one that does. A slot is
 * read only after all those before it have matched. */
static inline const struct check *first_failing_check(const struct check *check)
{
    for (;; check -= 4) {
        if (*check[0].slot != check[0].expected)
            return check;
        if (*check[-1].slot != check[-1].expected)
            return check - 1;
        if (*check[-2].slot != check[-2].expected)
            return check - 2;
        if (*check[-3].slot != check[-3].expected)
            return check - 3;
    }
}
