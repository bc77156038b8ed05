#include "reader/sources/ring/thread_map.h"

#include "reader/base/containers.h"

enum { MAIN_THREAD_NUMBER = 1 };

static uint32_t lookup(GHashTable *table, uint64_t key, uint32_t otherwise)
{
    void *value;
    return g_hash_table_lookup_extended(table, GUINT_TO_POINTER(key), NULL, &value)
               ? GPOINTER_TO_UINT(value)
               : otherwise;
}

static void store(GHashTable *table, uint64_t key, uint32_t value)
{
    g_hash_table_insert(table, GUINT_TO_POINTER(key), GUINT_TO_POINTER(value));
}

static uint32_t take(GHashTable *table, uint64_t key, uint32_t otherwise)
{
    uint32_t value = lookup(table, key, otherwise);
    g_hash_table_remove(table, GUINT_TO_POINTER(key));
    return value;
}

/* A freed id is blank, or is by now a sum's, a ledger's, a domain's or another process's. */
static gboolean was_freed(G_GNUC_UNUSED void *key, void *id, void *state)
{
    const struct thread_map *map = state;
    const struct thread *thread = trace_thread(map->trace, GPOINTER_TO_UINT(id));
    return thread->process != map->events->process || !thread->tid || thread_is_domain(thread);
}

static gboolean note_if_freed(void *number, void *id, void *state)
{
    struct thread_map *map = state;
    if (!was_freed(number, id, map))
        return false;
    map->highest_freed = MAX(map->highest_freed, GPOINTER_TO_UINT(number));
    return true;
}

/* Its thread failed to start, or its start was lost. */
static gboolean is_stale_creation(void *number, G_GNUC_UNUSED void *stack, void *state)
{
    return GPOINTER_TO_UINT(number) <= ((const struct thread_map *)state)->highest_freed;
}

/* Every look-up comes through here, so none finds a freed id. */
static uint32_t known_thread(struct thread_map *map, GHashTable *table, uint64_t key)
{
    if (map->releases_seen != map->trace->releases) {
        map->releases_seen = map->trace->releases;
        g_hash_table_foreach_remove(map->by_number, note_if_freed, map);
        g_hash_table_foreach_remove(map->by_tid, was_freed, map);
        g_hash_table_foreach_remove(map->creation_stacks, is_stale_creation, map);
    }
    return lookup(table, key, NO_ID);
}

/* Adds the thread if it is new. */
static uint32_t find_and_hold(struct thread_map *map, uint32_t number, int32_t tid)
{
    uint32_t thread = known_thread(map, map->by_number, number);
    if (thread == NO_ID) {
        thread = trace_add_thread(map->trace, map->events->process, tid)->id;
        store(map->by_number, number, thread);
    }
    trace_thread(map->trace, thread)->holds++;
    return thread;
}

static uint32_t forgotten_threads(struct thread_map *map)
{
    if (map->forgotten_threads == NO_ID)
        map->forgotten_threads = trace_add_thread(map->trace, map->events->process, 0)->id;
    return map->forgotten_threads;
}

uint32_t thread_map_find_for_sample(struct thread_map *map, uint32_t number, int32_t tid)
{
    /* Added anew, a thread that has been merged would count twice. */
    if (known_thread(map, map->by_number, number) == NO_ID && number <= map->highest_freed)
        return forgotten_threads(map);
    uint32_t thread = find_and_hold(map, number, tid);
    g_array_append_val(map->leaving, thread);
    return thread;
}

void thread_map_let_go(struct thread_map *map, uint64_t delivered_ns)
{
    FOR_EACH (const uint32_t, id, map->leaving) {
        struct thread *thread = trace_thread(map->trace, *id);
        thread->holds--;
        thread->silent_from_ns = delivered_ns + 1;
    }
    g_array_set_size(map->leaving, 0);
}

void thread_map_init(struct thread_map *map, struct owner *owner, struct trace *trace,
                     const struct ring_header *header, struct event_buffer *events)
{
    *map = (struct thread_map){.trace = trace, .header = header, .events = events};
    map->by_number = owned_table(owner, NULL, NULL, NULL, NULL);
    map->by_tid = owned_table(owner, NULL, NULL, NULL, NULL);
    map->creation_stacks = owned_table(owner, NULL, NULL, NULL, NULL);
    map->early_names = owned_table(owner, NULL, NULL, NULL, g_free);
    map->leaving = owned_array(owner, sizeof(uint32_t));
    map->main_thread =
        find_and_hold(map, MAIN_THREAD_NUMBER, trace_process(trace, events->process)->pid);
    map->forgotten_threads = NO_ID;
}

static char *copy_name(const char *bytes, size_t length)
{
    return g_strndup(bytes, MIN(length, RING_THREAD_NAME_SIZE - 1));
}

void thread_map_report_lost(struct thread_map *map, uint32_t thread, uint64_t count)
{
    struct event *event = event_buffer_add(map->events, EVENT_LOST,
                                           thread == NO_ID ? forgotten_threads(map) : thread);
    event->lost.count = count;
    event->flags = map->header->has_mapped ? EVENT_MAY_BE_MAPPINGS : 0;
    map->has_new_loss = true;
}

/* For a thread whose start was lost. */
static void name_from_row(struct thread_map *map, const struct lane_reader *lane)
{
    struct thread *thread = trace_thread(map->trace, lane->thread);
    store(map->by_tid, (uint32_t)thread->tid, thread->id);
    g_autofree char *name = copy_name(lane->row->thread_name, RING_THREAD_NAME_SIZE);
    if (!*thread->name && lane->row->thread == lane->owner.number)
        trace_name_thread(map->trace, thread, name);
}

void thread_map_set_owner(struct thread_map *map, struct lane_reader *lane, struct lane_owner owner,
                          uint64_t next_event)
{
    g_assert(next_event >= lane->events); /* a lane is never read backwards */
    uint64_t owned_from = CLAMP(owner.first_event, lane->events, next_event);
    if (owned_from > lane->events) {
        /* A lane remembers only its present owner, so those between two cannot be told apart. */
        bool one_owner_before = owner.ordinal == lane->owner.ordinal + 1;
        thread_map_report_lost(map, one_owner_before ? lane->thread : NO_ID,
                               owned_from - lane->events);
    }
    if (lane->thread == NO_ID || owner.number != lane->owner.number) {
        if (lane->thread != NO_ID)
            g_array_append_val(map->leaving, lane->thread);
        lane->thread = find_and_hold(map, owner.number, owner.tid);
    }
    lane->owner = owner;
    if (next_event > owned_from) {
        name_from_row(map, lane);
        thread_map_report_lost(map, lane->thread, next_event - owned_from);
    }
    lane->saw_every_call &= next_event == lane->events;
    lane->events = next_event;
}

void thread_map_note_creation(struct thread_map *map, uint64_t number, uint32_t stack)
{
    store(map->creation_stacks, number, stack);
}

static void add_name(struct thread_map *map, uint32_t thread, const char *name)
{
    /* No lane may have it any more, if its exit was lost. */
    trace_thread(map->trace, thread)->holds++;
    g_array_append_val(map->leaving, thread);
    struct event *event = event_buffer_add(map->events, EVENT_THREAD_NAME, thread);
    g_strlcpy(event->name.text, name, sizeof event->name.text);
}

void thread_map_start(struct thread_map *map, struct code_map *code, const struct lane_reader *lane,
                      const struct ring_record *record)
{
    struct thread *thread = trace_thread(map->trace, lane->thread);
    uint32_t routine = record->words[1] ? code_map_frame(code, record->words[1]) : NO_ID;
    thread->creator = known_thread(map, map->by_number, record->words[0]);
    thread->start_routine = routine == TRACER_FRAME ? NO_ID : routine;
    g_autofree char *name = copy_name(record->text, record->text_length);
    trace_name_thread(map->trace, thread, name);
    store(map->by_tid, (uint32_t)thread->tid, thread->id);
    event_buffer_add(map->events, EVENT_THREAD_START, thread->id)->stack =
        take(map->creation_stacks, lane->owner.number, NO_STACK);

    const char *early_name = g_hash_table_lookup(map->early_names, GUINT_TO_POINTER(thread->tid));
    if (early_name)
        add_name(map, thread->id, early_name);
    g_hash_table_remove(map->early_names, GUINT_TO_POINTER(thread->tid));
}

void thread_map_name(struct thread_map *map, const struct ring_record *record)
{
    g_autofree char *name = copy_name(record->text, record->text_length);
    uint32_t thread = known_thread(map, map->by_tid, record->words[0]);
    /* A creator can name a thread before that has run. */
    if (thread == NO_ID)
        g_hash_table_insert(map->early_names, GUINT_TO_POINTER(record->words[0]),
                            g_steal_pointer(&name));
    else
        add_name(map, thread, name);
}

void thread_map_end(struct thread_map *map, const struct lane_reader *lane)
{
    take(map->by_tid, (uint32_t)lane->owner.tid, NO_ID);
    event_buffer_add(map->events, EVENT_THREAD_EXIT, lane->thread);
}
