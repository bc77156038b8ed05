#include "reader/sources/ring/user_events.h"

#include "reader/model/payload.h"

enum { MOST_COUNTERS = 1 << 16 }; /* more than a program can register */

static const uint8_t event_kinds[USER_KIND_COUNT] = {
    [USER_INSTANT] = EVENT_INSTANT,
    [USER_BEGIN] = EVENT_BEGIN,
    [USER_END] = EVENT_END,
    [USER_COUNTER] = EVENT_COUNTER,
    [USER_COUNTER_ADD] = EVENT_COUNTER,
    [USER_CUSTOM] = EVENT_CUSTOM,
    [USER_HEAP_ALLOC] = EVENT_HEAP_ALLOC,
    [USER_HEAP_FREE] = EVENT_HEAP_FREE,
    [USER_HEAP_RESET] = EVENT_HEAP_RESET,
    [USER_TASK_CREATE] = EVENT_TASK_CREATE,
    [USER_TASK_FORK] = EVENT_TASK_FORK,
    [USER_TASK_SWITCH] = EVENT_TASK_SWITCH,
    [USER_TASK_WAIT] = EVENT_TASK_WAIT,
    [USER_TASK_READ] = EVENT_TASK_READ,
    [USER_TASK_SIGNAL] = EVENT_TASK_SIGNAL,
    [USER_TASK_RESOLVE] = EVENT_TASK_RESOLVE,
    [USER_TASK_FAIL] = EVENT_TASK_FAIL,
    [USER_TASK_SHOULD_RESOLVE] = EVENT_TASK_SHOULD_RESOLVE,
    [USER_SLEEP] = EVENT_SLEEP,
    [USER_WAKE] = EVENT_WAKE,
    [USER_LABEL] = EVENT_LABEL,
    [USER_SPAN_CONTEXT] = EVENT_SPAN_CONTEXT,
};

/* NULL unless the name ends with one. */
static const struct inherited_counter *inherited_counter_in(const char *text, size_t size)
{
    size_t at = strnlen(text, size) + 1;
    return at + sizeof(struct inherited_counter) == size &&
                   (uint8_t)text[at] == INHERITED_COUNTER_MARK
               ? (const struct inherited_counter *)(text + at)
               : NULL;
}

/* NO_ID if the description is damaged. */
static uint32_t read_name(struct user_event_map *map, uint64_t entry)
{
    size_t size;
    const char *in_file = ring_view_text(map->view, entry, &size);
    g_autofree char *text = in_file && size ? g_memdup2(in_file, size) : NULL;
    if (!text || text[size - 1])
        return NO_ID;
    if (inherited_counter_in(text, size))
        size -= sizeof(struct inherited_counter);

    struct field fields[MAX_FIELDS];
    struct name name = {.text = text, .fields = fields};
    for (size_t at = strlen(text) + 1; at < size; at += strlen(text + at) + 1) {
        uint8_t type = (uint8_t)text[at++];
        if (at == size || type >= FIELD_TYPE_COUNT || name.field_count == MAX_FIELDS)
            return NO_ID;
        fields[name.field_count++] = (struct field){text + at, type};
    }
    return trace_intern_name(map->trace, &name);
}

static uint32_t name_at(struct user_event_map *map, uint64_t entry)
{
    void *id;
    if (!map->names)
        map->names = owned_table(map->owner, NULL, NULL, NULL, NULL);
    if (!g_hash_table_lookup_extended(map->names, GSIZE_TO_POINTER(entry), NULL, &id)) {
        id = GUINT_TO_POINTER(read_name(map, entry));
        g_hash_table_insert(map->names, GSIZE_TO_POINTER(entry), id);
    }
    return GPOINTER_TO_UINT(id);
}

static void follow_turns(struct user_event_map *map, struct event *event, uint16_t turn)
{
    if (!map->turns)
        map->turns = own(map->owner, g_new0(uint64_t, USER_TURN_SLOTS), g_free);
    uint64_t *left = &map->turns[event->task.other % USER_TURN_SLOTS];
    *left = own_turn_on_leaving(*left, event->task.other);
    uint64_t task = event->task.id;
    if (task && own_missed_turn(&map->turns[task % USER_TURN_SLOTS], task, turn))
        event->flags = EVENT_MISSED_TURN;
}

static struct payload *payload_of(const struct ring_record *record, uint32_t type)
{
    bool has_clock = record->words[USER_WORD_KIND] & USER_HAS_CLOCK;
    if (type == NO_ID && !record->text_length && !has_clock)
        return NULL;
    struct payload *payload = payload_new(type, record->text, record->text_length);
    payload->has_clock = has_clock;
    payload->clock_ns = record->words[USER_WORD_CLOCK];
    return payload;
}

static const struct inherited_counter *inherited_at(struct user_event_map *map, uint64_t entry)
{
    size_t size;
    const char *text = ring_view_text(map->view, entry, &size);
    return text ? inherited_counter_in(text, size) : NULL;
}

/* See payload_inherited_value(). */
static void add_inherited_value(struct user_event_map *map, struct event *event, uint64_t entry)
{
    const struct inherited_counter *inherited = inherited_at(map, entry);
    if (!inherited)
        return;
    int64_t value = inherited->value;
    struct payload *payload = payload_new(NO_ID, &value, sizeof value);
    if (event->payload) {
        payload->has_clock = event->payload->has_clock;
        payload->clock_ns = event->payload->clock_ns;
        g_free((void *)event->payload);
    }
    event->payload = payload;
}

bool user_event_add(struct user_event_map *map, struct event_buffer *events, uint32_t thread,
                    const struct ring_record *record, uint32_t stack)
{
    const uint64_t *words = record->words;
    uint64_t kind = words[USER_WORD_KIND] & ~(uint64_t)USER_HAS_CLOCK;
    bool named = kind <= USER_TASK_CREATE;
    bool typed = kind <= USER_CUSTOM && words[USER_WORD_TYPE];
    bool is_first =
        kind == USER_COUNTER_ADD &&
        !(map->names && g_hash_table_contains(map->names, GSIZE_TO_POINTER(words[USER_WORD_NAME])));
    uint32_t name = named ? name_at(map, words[USER_WORD_NAME]) : 0;
    uint32_t type = typed ? name_at(map, words[USER_WORD_TYPE]) : NO_ID;
    if (kind >= USER_KIND_COUNT || name == NO_ID || (typed && type == NO_ID))
        return false;

    struct event *event = event_buffer_add(events, event_kinds[kind], thread);
    map->trace->has_user_events = true;
    event->name_id = name;
    event->stack = stack;
    event->words[0] = words[USER_WORD_FIRST];
    event->words[1] = words[USER_WORD_SECOND];
    event->payload = payload_of(record, type);
    if (is_first)
        add_inherited_value(map, event, words[USER_WORD_NAME]);
    if (kind == USER_COUNTER_ADD)
        event->flags = EVENT_ADDED;
    else if (kind == USER_TASK_SWITCH)
        follow_turns(map, event, (uint16_t)words[USER_WORD_TYPE]);
    return true;
}

/* False if it has been said. */
static bool note_as_said(struct user_event_map *map, ring_ref entry, uint64_t added, bool is_level)
{
    void *state = GSIZE_TO_POINTER(is_level ? UINT64_MAX : added), *said;
    if (g_hash_table_lookup_extended(map->sums, GUINT_TO_POINTER(entry), NULL, &said) &&
        said == state)
        return false;
    g_hash_table_insert(map->sums, GUINT_TO_POINTER(entry), state);
    return true;
}

/* What the additions are on top of: the latest setting, or else what a fork handed down. */
static uint64_t base_of(struct user_event_map *map, const struct ring_counter *sum)
{
    const struct inherited_counter *inherited = inherited_at(map, sum->name);
    uint64_t base = inherited ? (uint64_t)inherited->value : 0, latest = 0;
    for (size_t shard = 0; shard < RING_COUNTER_SHARDS; shard++) {
        uint64_t stamp = sum->settings[shard].stamp;
        if (stamp > latest) {
            latest = stamp;
            base = sum->settings[shard].base;
        }
    }
    return base;
}

bool user_events_add_sums(struct user_event_map *map, struct event_buffer *events, uint32_t thread,
                          uint64_t time_ns, bool all)
{
    if (!map->sums)
        map->sums = owned_table(map->owner, NULL, NULL, NULL, NULL);
    if (all)
        g_hash_table_remove_all(map->sums);
    uint8_t level_flags =
        map->view->header->modes_used & 1U << MODE_PAUSED ? EVENT_VALUE_UNKNOWN : 0;
    ring_ref entry = atomic_load_explicit(&map->view->header->counters, memory_order_acquire);
    size_t most = MOST_COUNTERS;
    for (const struct ring_counter *sum; entry; entry = sum->next) {
        if (!most-- || !(sum = ring_view_entry(map->view, entry, sizeof *sum)))
            return false;
        uint64_t added = sum->added;
        bool is_level = sum->is_level;
        if (!note_as_said(map, entry, added, is_level))
            continue;
        uint32_t name = read_name(map, sum->name);
        if (name == NO_ID)
            return false;
        timebase_reach(&events->timebase, time_ns);
        struct event *event = event_buffer_add(events, EVENT_COUNTER_SUM, thread);
        map->trace->has_user_events = true;
        event->name_id = name;
        event->flags = is_level ? level_flags : EVENT_ADDED;
        event->counter.added = (int64_t)added;
        event->counter.value = (int64_t)(base_of(map, sum) + added);
    }
    return true;
}
