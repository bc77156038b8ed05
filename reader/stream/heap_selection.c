#include "reader/stream/heap_selection.h"

struct heap_selection {
    struct filter *filter;
    GPtrArray *addresses; /* by process, the set of live ones, for a reset to free */
    GArray *events;
};

struct heap_selection *heap_selection_new(struct owner *owner, struct filter *filter)
{
    struct heap_selection *selection = owned_new(owner, struct heap_selection);
    *selection = (struct heap_selection){
        .filter = filter,
        .addresses = owned_pointers(owner, (GDestroyNotify)g_hash_table_unref),
        .events = owned_array(owner, sizeof(struct event)),
    };
    return selection;
}

static void add_call(struct heap_selection *selection, const struct event *original,
                     uint64_t address)
{
    bool allocates = original->kind == EVENT_HEAP_ALLOC;
    struct event event = {
        .time_ns = original->time_ns,
        .process = original->process,
        .thread = original->thread,
        .stack = original->stack,
        .kind = allocates ? EVENT_ALLOC : EVENT_FREE,
        .block = {.address = address, .size = allocates ? original->block.size : 0},
    };
    g_array_append_val(selection->events, event);
}

static void take_heap_event(struct heap_selection *selection, const struct event *event)
{
    while (selection->addresses->len <= event->process)
        g_ptr_array_add(selection->addresses, g_hash_table_new(NULL, NULL));
    GHashTable *live = g_ptr_array_index(selection->addresses, event->process);
    void *address = GSIZE_TO_POINTER(event->block.address);
    if (event->kind == EVENT_HEAP_RESET) {
        GHashTableIter blocks;
        for (g_hash_table_iter_init(&blocks, live);
             g_hash_table_iter_next(&blocks, &address, NULL);)
            add_call(selection, event, GPOINTER_TO_SIZE(address));
        g_hash_table_remove_all(live);
        return;
    }
    if (event->kind == EVENT_HEAP_ALLOC)
        g_hash_table_add(live, address);
    else
        g_hash_table_remove(live, address);
    add_call(selection, event, event->block.address);
}

static bool is_of_other_memory(const struct event *event)
{
    return event_is(event, HEAP_CALL | OF_MAPPING | OF_NAMED_HEAP) ||
           event->kind == EVENT_LIVE_SAMPLE;
}

const struct event *heap_selection_apply(struct heap_selection *selection,
                                         const struct event *events, size_t *count)
{
    struct filter *filter = selection->filter;
    g_array_set_size(selection->events, 0);
    for (size_t i = 0; i < *count; i++) {
        const struct event *event = &events[i];
        if (event_is_of_named_heap(event) &&
            g_str_equal(trace_name(filter->trace, event->name_id)->text, filter->settings.heap)) {
            filter->found_heap = true;
            take_heap_event(selection, event);
        } else if (!is_of_other_memory(event)) {
            g_array_append_val(selection->events, *event);
        }
    }
    *count = selection->events->len;
    return (const struct event *)selection->events->data;
}
