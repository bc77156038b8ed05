#include "preload/events/api.h"

#include "preload/events/names.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"

static const struct libtrace_api_ api = {
    .size = sizeof api,
    .gate = &process_pages.process.gate,
    .register_type = names_register,
    .instant = events_instant,
    .begin = events_begin,
    .end = events_end,
    .label = events_label,
    .write = events_write,
    .begin_with = events_begin_with,
    .end_with = events_end_with,
    .counter = events_counter,
    .counter_add = events_counter_add,
    .traceparent = events_traceparent,
    .task_mint = events_task_mint,
    .task_create = events_task_create,
    .task_fork = events_task_fork,
    .task_switch = events_task_switch,
    .task_current = events_task_current,
    .task_wait = events_task_wait,
    .task_read = events_task_read,
    .task_signal = events_task_signal,
    .task_resolve = events_task_resolve,
    .task_fail = events_task_fail,
    .task_should_resolve = events_task_should_resolve,
    .scheduler_sleep = events_scheduler_sleep,
    .scheduler_wake = events_scheduler_wake,
    .heap_alloc = events_heap_alloc,
    .heap_free = events_heap_free,
    .heap_reset = events_heap_reset,
    .pause = events_pause,
    .resume = events_resume,
    .stop = events_stop,
    .start = events_start,
    .is_recording = events_is_recording,
    .ring_path = events_ring_path,
    .now = events_now,
    .set_clock = events_set_clock,
};

/* The header's way to the table; libtrace/events_abi.h says why. */
HOOK size_t confstr(int name, char *buffer, size_t size)
{
    const void *answer = &api;
    if (name == LIBTRACE_CONFSTR_NAME_ && size == sizeof answer) {
        memcpy(buffer, (const void *)&answer, sizeof answer);
        return sizeof answer;
    }
    next_ensure_resolved();
    return next.confstr(name, buffer, size);
}
