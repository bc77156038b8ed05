/* Counters. An addition is written with the new total, so that a value is right after any loss.
 *
 * Threads that set the same counter would fight over the cache line of its total. So until its
 * first addition, they keep their settings apart, and that addition starts from the latest. */
#include "preload/events/api.h"
#include "preload/events/write.h"
#include "ringbuf/brief.h"

static inline struct counter_setting *setting_in(size_t shard, libtrace_event counter)
{
    return &atomic_load_explicit(&registry, memory_order_relaxed)->settings[shard][counter - 1];
}

static inline void keep_setting(const struct lane *lane, struct registered_name *name,
                                libtrace_event counter, uint64_t value)
{
    if (atomic_load_explicit(&name->added_to, memory_order_relaxed)) {
        atomic_store_explicit(&name->total, value, memory_order_relaxed);
        return;
    }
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
    uint64_t untouched = 0;
    if (!name->added_to)
        atomic_compare_exchange_strong(&name->total, &untouched, latest->value);
    name->added_to = true;
}

__attribute__((noinline)) static void set_slowly(struct registered_name *name,
                                                 libtrace_event counter, uint64_t value)
{
    own_event_write(&(struct own_event){.kind = OWN_COUNTER, .name = name, .first = value});
    struct lane *lane = lane_enter();
    if (lane) {
        keep_setting(lane, name, counter, value);
        lane_leave(lane);
    }
}

/* Apart from the rest, so that a paused program saves no registers for it. */
__attribute__((noinline)) static void set_briefly(struct registered_name *name,
                                                  libtrace_event counter, uint64_t value)
{
    ring_ref entry = name_if_in_ring(name);
    if (__builtin_expect(!entry, 0)) {
        set_slowly(name, counter, value);
        return;
    }
    struct lane *lane = lane_enter_unused();
    ring_lane_write_brief(&lane->writer, OWN_COUNTER, entry, value);
    keep_setting(lane, name, counter, value);
    lane_leave(lane);
}

void events_counter(libtrace_event counter, int64_t value)
{
    struct registered_name *name = name_of(counter);
    if (!name)
        return;
    enum brief_way way = choose_way();
    if (way == WRITE_NOTHING)
        keep_setting(this_thread.lane, name, counter, (uint64_t)value);
    else if (way == WRITE_BRIEFLY)
        set_briefly(name, counter, (uint64_t)value);
    else
        set_slowly(name, counter, (uint64_t)value);
}

/* False if it has done nothing. */
static bool add_briefly(struct registered_name *name, uint64_t amount)
{
    struct lane *lane = lane_enter();
    if (!lane)
        return false;
    ring_ref entry = current_mode(lane) == MODE_PAUSED ? 0 : name_in_ring(name);
    if (entry)
        ring_lane_write_addition(&lane->writer, entry, &name->total, amount);
    lane_leave(lane);
    return entry != 0;
}

__attribute__((noinline)) static void add_and_write(struct registered_name *name,
                                                    libtrace_event counter, uint64_t amount)
{
    if (__builtin_expect(!name->added_to, 0))
        begin_adding(name, counter);
    if (program_clock || !add_briefly(name, amount))
        own_event_write(&(struct own_event){.kind = OWN_COUNTER_ADD,
                                            .name = name,
                                            .first = name->total += amount,
                                            .second = amount});
}

void events_counter_add(libtrace_event counter, int64_t amount)
{
    struct registered_name *name = name_of(counter);
    if (name && choose_way() == WRITE_NOTHING && name->added_to)
        atomic_fetch_add_explicit(&name->total, (uint64_t)amount, memory_order_relaxed);
    else if (name)
        add_and_write(name, counter, (uint64_t)amount);
}
