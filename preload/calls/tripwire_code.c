/* The functions of loader/tripwires.h. */
#include "preload/calls/heap_call.h"
#include "preload/loader/tripwires.h"
#include "preload/loader/unhooked.h"

/* The arguments of any allocator's function fit in these registers. */
typedef void *entry_point(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f);

static atomic_bool has_tripped;

/* Returns the function that the tripwire stands in for. */
__attribute__((noinline)) static entry_point *cross(size_t index, uintptr_t caller)
{
    const struct tripwire *tripwire = &tripwires[index];
    if (!has_tripped && !call_is_from_behind_hooks(caller) &&
        module_at((const void *)caller) != tripwire->module) {
        unhooked_note_calls_to(tripwire->module);
        if (process_ensure_started())
            unhooked_note_in(&process->ring);
        has_tripped = true;
    }
    return (entry_point *)tripwire->function;
}

/* clang-format off */
#define SIXTEEN(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define FOR_EACH_INDEX(X) \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) \
    SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) \
    SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) \
    SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)
/* clang-format on */

#define DEFINITION(index)                                                                     \
    static void *tripwire_##index(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f) \
    {                                                                                         \
        return cross(index, CALLER())(a, b, c, d, e, f);                                      \
    }
#define ADDRESS(index) tripwire_##index,

FOR_EACH_INDEX(DEFINITION)

const void *tripwire_code(size_t index)
{
    static entry_point *const all[] = {FOR_EACH_INDEX(ADDRESS)};
    _Static_assert(sizeof all / sizeof *all == TRIPWIRE_COUNT, "each tripwire needs its code");
    return (const void *)all[index];
}
