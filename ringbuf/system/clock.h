/* Stamps: readings that put the events of one ring in a causal order. */
#pragma once

#include <time.h>

#include "ringbuf/format/layout.h"

/* clock_gettime, unless the host knows a definition that no other library has replaced. */
extern int (*ring_clock_gettime)(clockid_t clock, struct timespec *time);

#if defined(__x86_64__)
enum { RING_HAS_TSC = true };

static inline uint64_t ring_read_tsc(void)
{
    return __builtin_ia32_rdtsc();
}

/* Waits for earlier loads. Without that, a free can be stamped before it has received its block. */
static inline uint64_t ring_read_tsc_in_order(void)
{
    uint32_t low;
    uint32_t high;
    __asm__ volatile("rdtscp" : "=a"(low), "=d"(high) : : "rcx", "memory");
    return (uint64_t)high << 32 | low;
}
#else
enum { RING_HAS_TSC = false };

static inline uint64_t ring_read_tsc(void)
{
    return 0;
}

static inline uint64_t ring_read_tsc_in_order(void)
{
    return 0;
}
#endif

uint64_t ring_clock_ns(clockid_t clock);

/* A stamp for the clocks that count nanoseconds. They can read the same twice, so each stamp is
 * also made larger than the ring's last one. */
uint64_t ring_clock_next_in_sequence(struct ring_header *header);

/* For a live reader: any event that another depends on, and that is stamped no later than this,
 * has been published. */
uint64_t ring_clock_horizon(const struct ring_header *header);

/* A reading for timing a call, in the units of the clock's stamps. */
static inline uint64_t ring_clock_ticks(enum trace_clock clock)
{
    return clock == TRACE_CLOCK_TSC ? ring_read_tsc_in_order() : ring_clock_ns(CLOCK_MONOTONIC);
}

struct ring_anchor ring_clock_anchor(enum trace_clock clock);

/* The same with the ring's clock, also once that is only estimated. */
struct ring_anchor ring_clock_anchor_for(const struct ring_header *header);

/* Call while the TSC can still be read: nothing here reads it afterwards, unless asked to by name.
 * The ring's further stamps must come from ring_clock_next_in_sequence(). `header` may be NULL. */
void ring_clock_give_up_tsc(struct ring_header *header);
