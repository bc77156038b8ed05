/* Turns the records of a program's own events into events. */
#include "reader/model/payload.h"
#include "reader/sources/ring/image.h"

static const uint8_t event_kinds[OWN_KIND_COUNT] = {
    [OWN_INSTANT] = EVENT_INSTANT,
    [OWN_BEGIN] = EVENT_BEGIN,
    [OWN_END] = EVENT_END,
    [OWN_COUNTER] = EVENT_COUNTER,
    [OWN_COUNTER_ADD] = EVENT_COUNTER,
    [OWN_CUSTOM] = EVENT_CUSTOM,
    [OWN_HEAP_ALLOC] = EVENT_HEAP_ALLOC,
    [OWN_HEAP_FREE] = EVENT_HEAP_FREE,
    [OWN_HEAP_RESET] = EVENT_HEAP_RESET,
    [OWN_TASK_CREATE] = EVENT_TASK_CREATE,
    [OWN_TASK_FORK] = EVENT_TASK_FORK,
    [OWN_TASK_SWITCH] = EVENT_TASK_SWITCH,
    [OWN_TASK_WAIT] = EVENT_TASK_WAIT,
    [OWN_TASK_READ] = EVENT_TASK_READ,
    [OWN_TASK_SIGNAL] = EVENT_TASK_SIGNAL,
    [OWN_TASK_RESOLVE] = EVENT_TASK_RESOLVE,
    [OWN_TASK_FAIL] = EVENT_TASK_FAIL,
    [OWN_TASK_SHOULD_RESOLVE] = EVENT_TASK_SHOULD_RESOLVE,
    [OWN_SLEEP] = EVENT_SLEEP,
    [OWN_WAKE] = EVENT_WAKE,
    [OWN_LABEL] = EVENT_LABEL,
    [OWN_SPAN_CONTEXT] = EVENT_SPAN_CONTEXT,
};

/* NO_ID if the description is damaged. */
static uint32_t read_name(struct image *image, uint64_t entry)
{
    size_t size;
    const char *in_file = ring_view_text(&image->file->view, entry, &size);
    g_autofree char *text = in_file && size ? g_memdup2(in_file, size) : NULL;
    if (!text || text[size - 1])
        return NO_ID;

    struct field fields[MAX_FIELDS];
    struct name name = {.text = text, .fields = fields};
    for (size_t at = strlen(text) + 1; at < size; at += strlen(text + at) + 1) {
        uint8_t type = (uint8_t)text[at++];
        if (at == size || type >= FIELD_TYPE_COUNT || name.field_count == MAX_FIELDS)
            return NO_ID;
        fields[name.field_count++] = (struct field){text + at, type};
    }
    return trace_intern_name(image->trace, &name);
}

static uint32_t name_at(struct image *image, uint64_t entry)
{
    void *id;
    if (!image->names)
        image->names = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_lookup_extended(image->names, GSIZE_TO_POINTER(entry), NULL, &id)) {
        id = GUINT_TO_POINTER(read_name(image, entry));
        g_hash_table_insert(image->names, GSIZE_TO_POINTER(entry), id);
    }
    return GPOINTER_TO_UINT(id);
}

static void follow_turns(struct image *image, struct event *event, uint16_t turn)
{
    if (!image->turns)
        image->turns = g_new0(uint64_t, OWN_TURN_SLOTS);
    uint64_t *left = &image->turns[event->task.other % OWN_TURN_SLOTS];
    *left = own_turn_on_leaving(*left, event->task.other);
    uint64_t task = event->task.id;
    if (task && own_missed_turn(&image->turns[task % OWN_TURN_SLOTS], task, turn))
        event->flags = EVENT_MISSED_TURN;
}

static struct payload *payload_of(const struct ring_record *record, uint32_t type)
{
    bool has_clock = record->words[OWN_WORD_KIND] & OWN_HAS_CLOCK;
    if (type == NO_ID && !record->text_length && !has_clock)
        return NULL;
    struct payload *payload = payload_new(type, record->text, record->text_length);
    payload->has_clock = has_clock;
    payload->clock_ns = record->words[OWN_WORD_CLOCK];
    return payload;
}

void image_add_user_event(struct image *image, const struct lane *lane,
                          const struct ring_record *record, uint32_t stack)
{
    const uint64_t *words = record->words;
    uint64_t kind = words[OWN_WORD_KIND] & ~(uint64_t)OWN_HAS_CLOCK;
    bool named = kind <= OWN_TASK_CREATE;
    bool typed = kind <= OWN_CUSTOM && words[OWN_WORD_TYPE];
    uint32_t name = named ? name_at(image, words[OWN_WORD_NAME]) : 0;
    uint32_t type = typed ? name_at(image, words[OWN_WORD_TYPE]) : NO_ID;
    if (kind >= OWN_KIND_COUNT || name == NO_ID || (typed && type == NO_ID)) {
        image->damaged = true;
        return;
    }

    struct event *event = image_add_event(image, event_kinds[kind], lane->thread);
    image->trace->has_user_events = true;
    event->name_id = name;
    event->stack = stack;
    event->words[0] = words[OWN_WORD_FIRST];
    event->words[1] = words[OWN_WORD_SECOND];
    event->payload = payload_of(record, type);
    if (kind == OWN_COUNTER_ADD)
        event->flags = EVENT_ADDED;
    else if (kind == OWN_TASK_SWITCH)
        follow_turns(image, event, (uint16_t)words[OWN_WORD_TYPE]);
}

void image_skip_events(struct image *image)
{
    for (; image->taken < image->count; image->taken++)
        if (event_is_own(&image->events[image->taken]))
            g_free((void *)image->events[image->taken].payload);
}

void image_user_events_clear(struct image *image)
{
    image_skip_events(image);
    g_clear_pointer(&image->names, g_hash_table_unref);
    g_free(image->turns);
}
