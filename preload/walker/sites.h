/* What is known about each code address that has been on a stack. All threads share one hash
 * table, which takes no lock and may be used from signal handlers. */
#pragma once

#include <stdatomic.h>

#include "preload/walker/unwinder.h"

union site {
    struct {
        struct rule rule;
        uint32_t id;
    };
    uint64_t bits; /* 0: not learnt yet, or forgotten */
};

/* A key is set once and never changes. */
struct site_slot {
    _Atomic uintptr_t key;
    _Atomic uint64_t bits;
};

struct site_table {
    size_t mask;
    atomic_size_t used;
    atomic_bool growing;
    struct site_table *_Atomic successor;
    /* The slots are also listed by the page of their address, so that forgetting a module takes
     * time for its own sites only. A link is a slot's index plus one, or 0. */
    _Atomic uint32_t *first_of_page;
    uint32_t *next_of_page; /* one for each slot */
    _Alignas(64) struct site_slot slots[];
};

extern __attribute__((visibility("hidden"))) struct site_table *_Atomic sites_table;

void sites_start_process(void);

/* The sites in [start, end) are learnt anew when they are next met. */
void sites_forget(uintptr_t start, uintptr_t end);

/* Learns about a return address, and replaces whatever was known about it. */
union site sites_learn(struct unwinder *unwinder, uintptr_t pc);

/* The site of an instruction that a signal has interrupted. Its rule is always the general one. */
union site sites_interrupted(uintptr_t pc);

static inline size_t sites_hash(uintptr_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 36);
}

static inline union site sites_find(uintptr_t key)
{
    /* Acquire: see the slots that were copied into a new table. */
    struct site_table *table = atomic_load_explicit(&sites_table, memory_order_acquire);
    for (size_t index = sites_hash(key);; index++) {
        struct site_slot *slot = &table->slots[index & table->mask];
        uintptr_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);
        /* Acquire: whoever uses an id comes after the host's record of it. */
        if (__builtin_expect(found == key, 1))
            return (union site){.bits = atomic_load_explicit(&slot->bits, memory_order_acquire)};
        if (found == 0)
            return (union site){.bits = 0};
    }
}

/* `pc` is a return address without a signature, and not 0. */
static inline union site sites_get(struct unwinder *unwinder, uintptr_t pc)
{
    union site site = sites_find(pc);
    if (__builtin_expect(site.rule.kind == RULE_NO_MODULE, 0) &&
        (site.bits == 0 || unwinder_is_in_module(pc)))
        return sites_learn(unwinder, pc);
    return site;
}
