/* Instants, spans, labels and typed events. */
#include "preload/events/api.h"
#include "preload/events/write.h"

__attribute__((always_inline)) static inline void mark(enum user_event_kind kind,
                                                       libtrace_event event)
{
    enum trace_mode mode;
    if (!is_registered(event))
        return;
    bool known = knows_mode(&mode);
    if (__builtin_expect(known && mode == MODE_PAUSED, 0))
        close_gate();
    else if (!known || !try_short_record(kind, registered_name(event), 0))
        write_short_record(kind, event, 0);
}

void events_instant(libtrace_event event)
{
    mark(USER_INSTANT, event);
}

void events_begin(libtrace_event span)
{
    mark(USER_BEGIN, span);
}

void events_end(libtrace_event span)
{
    mark(USER_END, span);
}

int events_label(const char *text)
{
    if (!text)
        return -EINVAL;
    size_t length = strnlen(text, LIBTRACE_MAX_PAYLOAD + 1);
    if (length > LIBTRACE_MAX_PAYLOAD)
        return -EMSGSIZE;
    user_event_write(&(struct user_event){.kind = USER_LABEL, .bytes = text, .size = length});
    return 0;
}

static int mark_with(enum user_event_kind kind, libtrace_event event, libtrace_event type,
                     const struct libtrace_value *values, size_t count)
{
    struct measured_values measured;
    struct user_event own = {.kind = kind, .name = name_of(event)};
    if (!own.name)
        return -EINVAL;
    if (is_known_to_be_paused())
        return 0;
    int error = values_measure(&measured, type, values, count);
    own.values = error ? NULL : &measured;
    /* A span that lacked one of its ends would be lost as a whole. */
    if (!error || kind != USER_CUSTOM)
        user_event_write(&own);
    return error;
}

int events_write(libtrace_event type, const struct libtrace_value *values, size_t count)
{
    return mark_with(USER_CUSTOM, type, type, values, count);
}

int events_begin_with(libtrace_event span, libtrace_event type, const struct libtrace_value *values,
                      size_t count)
{
    return mark_with(USER_BEGIN, span, type, values, count);
}

int events_end_with(libtrace_event span, libtrace_event type, const struct libtrace_value *values,
                    size_t count)
{
    return mark_with(USER_END, span, type, values, count);
}
