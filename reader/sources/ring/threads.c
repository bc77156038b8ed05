/* An image's threads, and which of them lost which events. */
#include "reader/sources/ring/image.h"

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

uint32_t image_thread_numbered(struct image *image, uint32_t number, int32_t tid)
{
    uint32_t thread = lookup(image->threads_by_number, number, NO_ID);
    if (thread == NO_ID) {
        thread = trace_add_thread(image->trace, image->process->id, tid)->id;
        store(image->threads_by_number, number, thread);
    }
    return thread;
}

void image_threads_init(struct image *image)
{
    image->threads_by_number = g_hash_table_new(NULL, NULL);
    image->threads_by_tid = g_hash_table_new(NULL, NULL);
    image->creation_stacks = g_hash_table_new(NULL, NULL);
    image->early_names = g_hash_table_new(NULL, NULL);
    image->main_thread = image_thread_numbered(image, MAIN_THREAD_NUMBER, image->process->pid);
    image->forgotten_threads = NO_ID;
}

void image_threads_clear(struct image *image)
{
    g_hash_table_unref(image->early_names);
    g_hash_table_unref(image->creation_stacks);
    g_hash_table_unref(image->threads_by_tid);
    g_hash_table_unref(image->threads_by_number);
}

static uint32_t intern_name(struct image *image, const char *bytes, size_t length)
{
    g_autofree char *name = g_strndup(bytes, MIN(length, RING_THREAD_NAME_SIZE - 1));
    return trace_intern_string(image->trace, name);
}

static void report_lost(struct image *image, uint32_t thread, uint64_t count)
{
    if (thread == NO_ID && image->forgotten_threads == NO_ID)
        image->forgotten_threads = trace_add_thread(image->trace, image->process->id, 0)->id;
    image_add_event(image, EVENT_LOST, thread == NO_ID ? image->forgotten_threads : thread)
        ->lost.count = count;
    image->has_new_loss = true;
}

void image_report_laneless(struct image *image, uint64_t count)
{
    report_lost(image, NO_ID, count);
}

/* For a thread whose start was lost. */
static void recall_thread(struct image *image, const struct lane *lane)
{
    struct thread *thread = trace_thread(image->trace, lane->thread);
    store(image->threads_by_tid, (uint32_t)thread->tid, thread->id);
    if (!*thread->name && lane->row->thread == lane->owner.number)
        thread->name = trace_string(
            image->trace, intern_name(image, lane->row->thread_name, RING_THREAD_NAME_SIZE));
}

void image_set_owner(struct image *image, struct lane *lane, struct lane_owner owner,
                     uint64_t next_event)
{
    uint64_t owned_from = CLAMP(owner.first_event, lane->events, next_event);
    if (owned_from > lane->events) {
        bool one_owner_before = owner.ordinal == lane->owner.ordinal + 1;
        report_lost(image, one_owner_before ? lane->thread : NO_ID, owned_from - lane->events);
    }
    if (lane->thread == NO_ID || owner.number != lane->owner.number)
        lane->thread = image_thread_numbered(image, owner.number, owner.tid);
    lane->owner = owner;
    if (next_event > owned_from) {
        recall_thread(image, lane);
        report_lost(image, lane->thread, next_event - owned_from);
    }
    if (next_event != lane->events) {
        lane->saw_every_call = false;
        image_forget_call(image, lane);
    }
    lane->events = next_event;
}

void image_note_thread_creation(struct image *image, uint64_t number, uint32_t stack)
{
    store(image->creation_stacks, number, stack);
}

static void add_name(struct image *image, uint32_t thread, uint32_t name)
{
    image_add_event(image, EVENT_THREAD_NAME, thread)->name.string = name;
}

void image_start_thread(struct image *image, struct lane *lane, const struct ring_record *record)
{
    struct thread *thread = trace_thread(image->trace, lane->thread);
    uint32_t routine = record->words[1] ? code_map_frame(&image->code, record->words[1]) : NO_ID;
    thread->creator = lookup(image->threads_by_number, record->words[0], NO_ID);
    thread->start_routine = routine == TRACER_FRAME ? NO_ID : routine;
    thread->name =
        trace_string(image->trace, intern_name(image, record->text, record->text_length));
    store(image->threads_by_tid, (uint32_t)thread->tid, thread->id);
    image_add_event(image, EVENT_THREAD_START, thread->id)->stack =
        take(image->creation_stacks, lane->owner.number, NO_STACK);

    uint32_t early_name = take(image->early_names, (uint32_t)thread->tid, NO_ID);
    if (early_name != NO_ID)
        add_name(image, thread->id, early_name);
}

void image_name_thread(struct image *image, const struct ring_record *record)
{
    uint32_t name = intern_name(image, record->text, record->text_length);
    uint32_t thread = lookup(image->threads_by_tid, record->words[0], NO_ID);
    /* A creator can name a thread before that has run. */
    if (thread == NO_ID)
        store(image->early_names, record->words[0], name);
    else
        add_name(image, thread, name);
}

void image_end_thread(struct image *image, struct lane *lane)
{
    take(image->threads_by_tid, (uint32_t)lane->owner.tid, NO_ID);
    image_add_event(image, EVENT_THREAD_EXIT, lane->thread);
}
