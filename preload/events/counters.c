/* Counters. An addition is written with the new total, so that a value is right after any loss.
 * The ring's tables have their sum and the latest setting, for when all of the events are lost.
 *
 * Threads that set the same counter would fight over the cache line of its total. So until its
 * first addition, they keep their settings apart, and that addition starts from the latest. */
#include "preload/events/api.h"
#include "preload/events/write.h"
#include "ringbuf/write/tables.h"

enum { CACHE_LINE = 64 };

/* NULL if this image has not changed it yet. */
static inline struct ring_counter *sum_if_in_ring(const struct registered_name *name)
{
    ring_ref entry = entry_if_of_this_image(name->counter_in_ring);
    return entry ? ring_table_at(&process->ring, entry) : NULL;
}

/* Of threads that get here together, all but one leave their entries unused. */
__attribute__((noinline)) static struct ring_counter *put_sum_in_ring(struct registered_name *name)
{
    struct lane *lane = lane_enter();
    if (!lane)
        return NULL;
    uint64_t known = name->counter_in_ring;
    ring_ref text = entry_if_of_this_image(known) ? 0 : name_in_ring(name);
    ring_ref entry =
        text ? ring_table_add(&process->ring, sizeof(struct ring_counter), CACHE_LINE) : 0;
    if (entry && atomic_compare_exchange_strong(&name->counter_in_ring, &known,
                                                process_generation << 32 | entry)) {
        struct ring_counter *sum = ring_table_at(&process->ring, entry);
        sum->name = text;
        if (name->was_set)
            sum->is_level = true;
        ring_table_push(&process->ring.header->counters, entry, &sum->next);
    }
    lane_leave(lane);
    return sum_if_in_ring(name);
}

/* NULL if there is no lane or no room. */
static inline struct ring_counter *sum_in_ring(struct registered_name *name)
{
    struct ring_counter *sum = thread_is_ready() ? sum_if_in_ring(name) : NULL;
    return __builtin_expect(sum != NULL, 1) ? sum : put_sum_in_ring(name);
}

static inline void add_to_sum(struct registered_name *name, libtrace_event counter, int64_t amount)
{
    struct ring_counter *sum = sum_in_ring(name);
    if (__builtin_expect(!sum, 0))
        return;
    /* A paused program sets a counter without a call, and leaves only a stamp. */
    if ((amount < 0 || cell_of(counter)->stamp) && !sum->is_level)
        sum->is_level = true;
    if (atomic_load_explicit(&process->ring.concurrent, memory_order_relaxed))
        atomic_fetch_add_explicit(&sum->added, (uint64_t)amount, memory_order_relaxed);
    else
        ring_count(&sum->added, (uint64_t)amount);
}

static inline struct counter_setting *setting_in(size_t shard, libtrace_event counter)
{
    return &atomic_load_explicit(&registry, memory_order_relaxed)
                ->settings[shard][(uint32_t)counter - 1];
}

static inline size_t shard_of(const struct lane *lane)
{
    return lane->origin.number % RING_COUNTER_SHARDS;
}

static inline void keep_setting_in_ring(struct ring_counter *sum, const struct lane *lane,
                                        uint64_t value)
{
    if (__builtin_expect(!atomic_load_explicit(&sum->is_level, memory_order_relaxed), 0))
        sum->is_level = true;
    struct ring_counter_setting *setting = &sum->settings[shard_of(lane)];
    uint64_t added = atomic_load_explicit(&sum->added, memory_order_relaxed);
    atomic_store_explicit(&setting->base, value - added, memory_order_relaxed);
    /* A reader that sees the first stamp must find a base. */
    atomic_store_explicit(&setting->stamp, lane->writer.stamp, memory_order_release);
}

/* After the event, whose stamp orders the settings. `sum` may be NULL. */
static inline void keep_setting(struct registered_name *name, libtrace_event counter,
                                struct ring_counter *sum, uint64_t value)
{
    const struct lane *lane = this_thread.lane;
    if (__builtin_expect(!atomic_load_explicit(&name->was_set, memory_order_relaxed), 0))
        name->was_set = true;
    if (__builtin_expect(sum != NULL, 1))
        keep_setting_in_ring(sum, lane, value);
    if (!atomic_load_explicit(&process->ring.concurrent, memory_order_relaxed) ||
        atomic_load_explicit(&name->added_to, memory_order_relaxed)) {
        atomic_store_explicit(total_of(counter), value, memory_order_relaxed);
        return;
    }
    struct counter_setting *setting = setting_in(shard_of(lane), counter);
    atomic_store_explicit(&setting->value, value, memory_order_relaxed);
    atomic_store_explicit(&setting->stamp, lane->writer.stamp, memory_order_relaxed);
}

static void begin_adding(struct registered_name *name, libtrace_event counter)
{
    const struct counter_setting *latest = setting_in(0, counter);
    for (size_t shard = 1; shard < RING_COUNTER_SHARDS; shard++)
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
    struct registered_name *name = registered_name(counter);
    struct ring_counter *sum = sum_in_ring(name);
    write_short_record(USER_COUNTER, counter, value);
    struct lane *lane = lane_enter();
    if (!lane)
        return;
    keep_setting(name, counter, sum, value);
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
    struct ring_counter *sum =
        knows_mode(&mode) && mode != MODE_PAUSED ? sum_if_in_ring(name) : NULL;
    if (sum && try_short_record(USER_COUNTER, name, (uint64_t)value))
        keep_setting(name, counter, sum, (uint64_t)value);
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
    add_to_sum(name, counter, amount);
    if (is_known_to_be_paused())
        atomic_fetch_add_explicit(total_of(counter), (uint64_t)amount, memory_order_relaxed);
    else
        write_short_record(USER_COUNTER_ADD, counter, (uint64_t)amount);
}
