/* The entries of struct libtrace_api_. <libtrace/events.h> has their contracts. */
#pragma once

#include "preload/include/libtrace/events_abi.h"

/* marks.c */
void events_instant(libtrace_event event);
void events_begin(libtrace_event span);
void events_end(libtrace_event span);
int events_label(const char *text);
int events_write(libtrace_event type, const struct libtrace_value *values, size_t count);
int events_begin_with(libtrace_event span, libtrace_event type, const struct libtrace_value *values,
                      size_t count);
int events_end_with(libtrace_event span, libtrace_event type, const struct libtrace_value *values,
                    size_t count);

/* counters.c */
void events_counter(libtrace_event counter, int64_t value);
void events_counter_add(libtrace_event counter, int64_t amount);

/* traceparent.c */
int events_traceparent(const char *incoming, char *outgoing);

/* tasks.c */
libtrace_task events_task_mint(void);
int events_task_create(libtrace_task task, const char *kind, const char *label);
void events_task_fork(libtrace_task task, libtrace_task parent);
void events_task_switch(libtrace_task task);
libtrace_task events_task_current(void);
void events_task_wait(libtrace_task task);
void events_task_read(libtrace_task task, libtrace_task by);
void events_task_signal(libtrace_task task, libtrace_task by);
void events_task_resolve(libtrace_task task);
void events_task_fail(libtrace_task task, const char *message);
void events_task_should_resolve(libtrace_task task);
void events_scheduler_sleep(const char *reason);
void events_scheduler_wake(void);

/* heaps.c */
void events_heap_alloc(libtrace_event heap, const void *block, size_t size);
void events_heap_free(libtrace_event heap, const void *block);
void events_heap_reset(libtrace_event heap);

/* control.c */
void events_pause(void);
void events_resume(void);
void events_stop(void);
void events_start(void);
int events_is_recording(void);
const char *events_ring_path(void);
uint64_t events_now(void);
void events_set_clock(libtrace_clock *read_ns);
