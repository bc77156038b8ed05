/* Counters. An addition is written with the new total, so that a value is right after any loss.
 *
 * Threads that set the same counter would fight over the cache line of its total. So until its
 * first addition, they keep their settings apart, and that addition starts from the latest. */
#include "preload/events/api.h"
#include "preload/events/write.h"

static inline struct counter_setting *setting_in(size_t shard, libtrace_event counter)
{
    return &atomic_load_explicit(&registry, memory_order_relaxed)
                ->settings[shard][(uint32_t)counter - 1];
}

/* After the event, whose stamp orders the settings. */
static inline void keep_setting(struct registered_name *name, libtrace_event counter,
                                uint64_t value)
{
    if (!atomic_load_explicit(&process->ring.concurrent, memory_order_relaxed) ||
        atomic_load_explicit(&name->added_to, memory_order_relaxed)) {
        atomic_store_explicit(total_of(counter), value, memory_order_relaxed);
        return;
    }
    const struct lane *lane = this_thread.lane;
    struct counter_setting *setting = setting_in(lane->origin.number % SET_SHARDS, counter);
    atomic_store_explicit(&setting->value, value, memory_order_relaxed);
    atomic_store_explicit(&setting->stamp, lane->writer.stamp, memory_order_relaxed);
}

static void begin_adding(struct registered_name *name, libtrace_event counter)
{
    const struct counter_setting *latest = setting_in(0, counter);
    for (size_t shard = 1; shard < SET_SHARDS; shard++)
        if (setting_in(shard, counter)->stamp > latest->stamp)
            latest = setting_in(shard, counter);
    /* Threads may get here together, and each must find the start in place before it adds. */
    uint64_t untouched = *total_of(counter);
    if (latest->stamp > cell_of(counter)->stamp && !name->added_to)
        atomic_compare_exchange_strong(total_of(counter), &untouched, latest->value);
    name->added_to = true;
}

__attribute__((noinline)) static void set_slowly(libtrace_event counter, uint64_t value)
{
    write_short_record(USER_COUNTER, counter, value);
    struct lane *lane = lane_enter();
    if (!lane)
        return;
    keep_setting(registered_name(counter), counter, value);
    lane_leave(lane);
    if (is_known_to_be_paused())
        close_gate();
}

void events_counter(libtrace_event counter, int64_t value)
{
    enum trace_mode mode;
    if (!is_registered(counter))
        return;
    struct registered_name *name = registered_name(counter);
    if (knows_mode(&mode) && mode != MODE_PAUSED &&
        try_short_record(USER_COUNTER, name, (uint64_t)value))
        keep_setting(name, counter, (uint64_t)value);
    else
        set_slowly(counter, (uint64_t)value);
}

void events_counter_add(libtrace_event counter, int64_t amount)
{
    if (!is_registered(counter))
        return;
    struct registered_name *name = registered_name(counter);
    if (__builtin_expect(!name->added_to, 0))
        begin_adding(name, counter);
    if (is_known_to_be_paused())
        atomic_fetch_add_explicit(total_of(counter), (uint64_t)amount, memory_order_relaxed);
    else
        write_short_record(USER_COUNTER_ADD, counter, (uint64_t)amount);
}
