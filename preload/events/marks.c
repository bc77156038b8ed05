/* Instants, spans, labels and typed events. */
#include "preload/events/api.h"
#include "preload/events/write.h"
#include "ringbuf/brief.h"

__attribute__((noinline)) static void mark_slowly(enum own_kind kind, struct registered_name *name)
{
    own_event_write(&(struct own_event){.kind = kind, .name = name});
}

__attribute__((always_inline)) static inline void mark(enum own_kind kind, libtrace_event event)
{
    enum brief_way way = choose_way();
    struct registered_name *name = way == WRITE_NOTHING ? NULL : name_of(event);
    if (!name)
        return;
    ring_ref entry = name_if_in_ring(name);
    if (way == WRITE_SLOWLY || !entry) {
        mark_slowly(kind, name);
        return;
    }
    struct lane *lane = lane_enter_unused();
    ring_lane_write_brief(&lane->writer, kind, entry, 0);
    lane_leave(lane);
}

void events_instant(libtrace_event event)
{
    mark(OWN_INSTANT, event);
}

void events_begin(libtrace_event span)
{
    mark(OWN_BEGIN, span);
}

void events_end(libtrace_event span)
{
    mark(OWN_END, span);
}

int events_label(const char *text)
{
    if (!text)
        return -EINVAL;
    size_t length = strnlen(text, LIBTRACE_MAX_PAYLOAD + 1);
    if (length > LIBTRACE_MAX_PAYLOAD)
        return -EMSGSIZE;
    own_event_write(&(struct own_event){.kind = OWN_LABEL, .bytes = text, .size = length});
    return 0;
}

static int mark_with(enum own_kind kind, libtrace_event event, libtrace_event type,
                     const struct libtrace_value *values, size_t count)
{
    struct measured_values measured;
    struct own_event own = {.kind = kind, .name = name_of(event)};
    if (!own.name)
        return -EINVAL;
    int error = values_measure(&measured, type, values, count);
    own.values = error ? NULL : &measured;
    /* A span that lacked one of its ends would be lost as a whole. */
    if (!error || kind != OWN_CUSTOM)
        own_event_write(&own);
    return error;
}

int events_write(libtrace_event type, const struct libtrace_value *values, size_t count)
{
    return mark_with(OWN_CUSTOM, type, type, values, count);
}

int events_begin_with(libtrace_event span, libtrace_event type, const struct libtrace_value *values,
                      size_t count)
{
    return mark_with(OWN_BEGIN, span, type, values, count);
}

int events_end_with(libtrace_event span, libtrace_event type, const struct libtrace_value *values,
                    size_t count)
{
    return mark_with(OWN_END, span, type, values, count);
}
