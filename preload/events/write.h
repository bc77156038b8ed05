/* Writes a program's own events to the calling thread's lane. */
#pragma once

#include "preload/events/names.h"
#include "preload/events/values.h"
#include "preload/lifecycle/thread.h"
#include "ringbuf/write/short_record.h"

struct user_event {
    enum user_event_kind kind;
    struct registered_name *name; /* or NULL */
    uint64_t first, second;       /* see enum user_event_kind */
    uint16_t turn;
    const struct walk_origin *origin; /* for a stack, or NULL */

    /* Its payload is either of these. */
    const struct measured_values *values;
    const void *bytes;
    size_t size;
};

extern __attribute__((visibility("hidden"))) _Atomic(libtrace_clock *) program_clock;

/* For any event, in any state of the thread and the process. */
void user_event_write(const struct user_event *event);

/* The rest is for the commonest events, whose cost is little more than the clock's. */

/* False until the thread's lane has announced the mode, which it does before it acts on one. */
static inline bool knows_mode(enum trace_mode *mode)
{
    if (!thread_is_ready())
        return false;
    uint32_t word = atomic_load_explicit(&process->ring.header->mode_word, memory_order_relaxed);
    *mode = ring_mode_in(word);
    return __builtin_expect(word == this_thread.lane->writer.mode_word, 1);
}

static inline bool is_known_to_be_paused(void)
{
    enum trace_mode mode;
    return knows_mode(&mode) && mode == MODE_PAUSED;
}

/* For a thread that knows that it is recording. False if it has done nothing. */
__attribute__((always_inline)) static inline bool
try_short_record(enum user_event_kind kind, const struct registered_name *name, uint64_t value)
{
    ring_ref entry = name_if_in_ring(name);
    if (__builtin_expect(!entry || this_thread.lanes_entered ||
                             atomic_load_explicit(&program_clock, memory_order_relaxed),
                         0))
        return false;
    bool written = ring_lane_try_short_record(&lane_enter_unused()->writer, &process->ring,
                                              (struct ring_short_record){kind, entry, value, 0});
    lane_leave_without_chores();
    return written;
}

/* For an event of a kind up to USER_COUNTER_ADD, in any state of the thread and the process. */
void write_short_record(enum user_event_kind kind, libtrace_event event, uint64_t value);

/* For a thread that knows that it is paused: keeps the program from calling until that changes. */
void close_gate(void);
