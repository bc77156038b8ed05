/* The names that the program has registered. They are in memory that a forked child inherits, and
 * each is copied to the ring at its first use in a process image. Lock-free. */
#pragma once

#include "preload/include/libtrace/events_abi.h"
#include "preload/lifecycle/start.h"
#include "ringbuf/format/user_events.h"

enum { NAME_SLOTS = 2 * LIBTRACE_MAX_NAMES, DESCRIPTION_BYTES = 1 << 20 };

struct registered_name {
    _Atomic uint64_t in_ring;         /* the process's generation, above its ring_ref there */
    _Atomic uint64_t counter_in_ring; /* the same for its struct ring_counter */
    uint32_t description, description_size;
    uint8_t field_count;
    uint8_t field_types[MAX_FIELDS];
    atomic_bool added_to, was_set;
};

struct counter_setting {
    _Atomic uint64_t stamp, value;
};

struct registry {
    struct libtrace_cell_ cells[LIBTRACE_MAX_NAMES];
    struct registered_name names[LIBTRACE_MAX_NAMES]; /* event N is names[N - 1] */
    _Atomic uint16_t slots[NAME_SLOTS];               /* events, by hash */
    _Atomic uint32_t description_bytes_used;
    char descriptions[DESCRIPTION_BYTES];
    struct counter_setting settings[RING_COUNTER_SHARDS][LIBTRACE_MAX_NAMES]; /* see counters.c */
};

extern __attribute__((visibility("hidden"))) _Atomic(struct registry *) registry;
extern __attribute__((visibility("hidden"))) _Atomic uint32_t names_registered;

libtrace_event names_register(const char *name, const struct libtrace_field *fields, size_t count);

static inline bool is_registered(libtrace_event event)
{
    uint32_t count = atomic_load_explicit(&names_registered, memory_order_acquire);
    return __builtin_expect((uint32_t)event - 1 < count, 1);
}

static inline struct registered_name *registered_name(libtrace_event event)
{
    return &atomic_load_explicit(&registry, memory_order_relaxed)->names[(uint32_t)event - 1];
}

/* NULL if `event` was not registered. */
static inline struct registered_name *name_of(libtrace_event event)
{
    return is_registered(event) ? registered_name(event) : NULL;
}

static inline struct libtrace_cell_ *cell_of(libtrace_event counter)
{
    return &atomic_load_explicit(&registry, memory_order_relaxed)->cells[(uint32_t)counter - 1];
}

static inline _Atomic uint64_t *total_of(libtrace_event counter)
{
    return (_Atomic uint64_t *)&cell_of(counter)->value;
}

static inline ring_ref entry_if_of_this_image(uint64_t in_ring)
{
    return in_ring >> 32 == process_generation ? (ring_ref)in_ring : 0;
}

/* 0 if it is not in this image's ring yet. */
static inline ring_ref name_if_in_ring(const struct registered_name *name)
{
    return entry_if_of_this_image(atomic_load_explicit(&name->in_ring, memory_order_acquire));
}

ring_ref name_put_in_ring(struct registered_name *name);

/* Only inside a lane. 0 if the ring's tables are full. */
static inline ring_ref name_in_ring(struct registered_name *name)
{
    ring_ref entry = name_if_in_ring(name);
    return __builtin_expect(entry != 0, 1) ? entry : name_put_in_ring(name);
}
