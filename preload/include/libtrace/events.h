/* A program's own events, for C and C++. docs/events.md is the manual.
 *
 *     libtrace_event request = libtrace_register("request");
 *     libtrace_begin(request);
 *     libtrace_end(request);
 *
 * There is nothing to link. Unless libtrace.so is loaded, by LD_PRELOAD or by linking -ltrace, each
 * function does nothing and returns 0.
 *
 * Every function may be called from any thread, from a signal handler, before main and after a
 * fork. None allocates, takes a lock or changes errno: an error is returned as a negative errno. */
#ifndef LIBTRACE_EVENTS_H
#define LIBTRACE_EVENTS_H

#include "events_abi.h"

/* Names. */

/* Names an instant, a span, a counter or a heap. The same name gives the same event again. Fails
 * with -EINVAL for an empty name, -ENAMETOOLONG, or -ENOSPC once the table is full. The other
 * functions ignore an event that is not positive, so the result needs no check. */
static inline libtrace_event libtrace_register(const char *name)
{
    return LIBTRACE_ASK_(register_type, (name, LIBTRACE_NULL_, 0));
}

/* The same for an event with fields, whose names must differ. They are copied. */
static inline libtrace_event
libtrace_register_type(const char *name, const struct libtrace_field *fields, size_t count)
{
    return LIBTRACE_ASK_(register_type, (name, fields, count));
}

/* Instants, counters and labels. */

static inline void libtrace_instant(libtrace_event event)
{
    LIBTRACE_MARK_(instant, event);
}

static inline void libtrace_counter(libtrace_event counter, int64_t value)
{
    const struct libtrace_api_ *api = libtrace_find_api_();
    if (api && !libtrace_set_in_pause_(api->gate, counter, value))
        api->counter(counter, value);
}

/* A counter starts at 0, and is shared by the process's threads. */
static inline void libtrace_counter_add(libtrace_event counter, int64_t amount)
{
    LIBTRACE_TELL_(counter_add, (counter, amount));
}

/* Fails with -EMSGSIZE for more than LIBTRACE_MAX_PAYLOAD bytes. */
static inline int libtrace_label(const char *text)
{
    return LIBTRACE_ASK_(label, (text));
}

/* Typed events. */

static inline struct libtrace_value libtrace_int(int64_t number)
{
    struct libtrace_value value = {LIBTRACE_INT, 0, {number}};
    return value;
}

static inline struct libtrace_value libtrace_uint(uint64_t number)
{
    struct libtrace_value value = {LIBTRACE_UINT, 0, {0}};
    value.as.natural = number;
    return value;
}

static inline struct libtrace_value libtrace_double(double number)
{
    struct libtrace_value value = {LIBTRACE_DOUBLE, 0, {0}};
    value.as.real = number;
    return value;
}

/* At most `length` bytes of `text`, which then needs no NUL. NULL is the empty string. */
static inline struct libtrace_value libtrace_string_n(const char *text, size_t length)
{
    struct libtrace_value value = {LIBTRACE_STRING, length, {0}};
    value.as.pointer = text;
    return value;
}

static inline struct libtrace_value libtrace_string(const char *text)
{
    return libtrace_string_n(text, SIZE_MAX);
}

static inline struct libtrace_value libtrace_bytes(const void *bytes, size_t size)
{
    struct libtrace_value value = {LIBTRACE_BYTES, size, {0}};
    value.as.pointer = bytes;
    return value;
}

/* Writes one value for each of the type's fields. Fails, and writes nothing, with -EINVAL if they
 * do not match, or -EMSGSIZE if they take more than LIBTRACE_MAX_PAYLOAD bytes. */
static inline int libtrace_write(libtrace_event type, const struct libtrace_value *values,
                                 size_t count)
{
    return LIBTRACE_ASK_(write, (type, values, count));
}

/* LIBTRACE_WRITE(reply, libtrace_int(200), libtrace_string(path)) */
#define LIBTRACE_WRITE(type, ...) LIBTRACE_WITH_VALUES_(libtrace_write, (type), __VA_ARGS__)

/* Spans. They nest within the current task, or within the thread if it has none. */

static inline void libtrace_begin(libtrace_event span)
{
    LIBTRACE_MARK_(begin, span);
}

static inline void libtrace_end(libtrace_event span)
{
    LIBTRACE_MARK_(end, span);
}

/* With a payload of `type`, which may be `span` itself. They fail as libtrace_write() does, but
 * the span still begins or ends. */
static inline int libtrace_begin_with(libtrace_event span, libtrace_event type,
                                      const struct libtrace_value *values, size_t count)
{
    return LIBTRACE_ASK_(begin_with, (span, type, values, count));
}

static inline int libtrace_end_with(libtrace_event span, libtrace_event type,
                                    const struct libtrace_value *values, size_t count)
{
    return LIBTRACE_ASK_(end_with, (span, type, values, count));
}

#define LIBTRACE_BEGIN_WITH(span, type, ...) \
    LIBTRACE_WITH_VALUES_(libtrace_begin_with, (span, type), __VA_ARGS__)
#define LIBTRACE_END_WITH(span, type, ...) \
    LIBTRACE_WITH_VALUES_(libtrace_end_with, (span, type), __VA_ARGS__)

/* A span from here to the end of the block, however that is left, but for longjmp. */
#define LIBTRACE_SCOPE(span)                                          \
    const libtrace_event LIBTRACE_JOIN_(libtrace_scope_, __COUNTER__) \
        __attribute__((cleanup(libtrace_leave_scope_), unused)) = libtrace_enter_scope_(span)

static inline libtrace_event libtrace_enter_scope_(libtrace_event span)
{
    libtrace_begin(span);
    return span;
}

static inline void libtrace_leave_scope_(const libtrace_event *span)
{
    libtrace_end(*span);
}

/* Gives the innermost open span a place in a distributed trace: as a child of the W3C traceparent
 * `incoming`, or as the root of a new trace if that is NULL. An invalid one starts a new trace too,
 * and gives -EINVAL. Unless it is NULL, `outgoing` gets the traceparent for the requests that this
 * span makes. Without libtrace.so it gets `incoming`, or "", so that traces pass through. */
static inline int libtrace_traceparent(const char *incoming,
                                       char outgoing[LIBTRACE_TRACEPARENT_SIZE])
{
    const struct libtrace_api_ *api = libtrace_find_api_();
    if (api)
        return api->traceparent(incoming, outgoing);
    if (outgoing)
        libtrace_pass_traceparent_(incoming, outgoing);
    return 0;
}

/* Tasks: fibers, promises, and whatever else they wait on. Texts may be NULL, and are cut to
 * LIBTRACE_MAX_PAYLOAD bytes. */

/* The usual kinds. Any other name is a kind of the library's own. */
#define LIBTRACE_KIND_TASK "task"
#define LIBTRACE_KIND_PROMISE "promise"
#define LIBTRACE_KIND_MUTEX "mutex"
#define LIBTRACE_KIND_SEMAPHORE "semaphore"
#define LIBTRACE_KIND_STREAM "stream"

/* An id that this process has not had. It writes no event. */
static inline libtrace_task libtrace_task_mint(void)
{
    return LIBTRACE_ASK_(task_mint, ());
}

/* The current task becomes its parent. Fails as libtrace_register(kind) does. */
static inline int libtrace_task_create(libtrace_task task, const char *kind, const char *label)
{
    return LIBTRACE_ASK_(task_create, (task, kind, label));
}

/* `parent` starts `task`, and becomes its parent. */
static inline void libtrace_task_fork(libtrace_task task, libtrace_task parent)
{
    LIBTRACE_TELL_(task_fork, (task, parent));
}

/* This thread now runs `task`, or none for LIBTRACE_NO_TASK. */
static inline void libtrace_task_switch(libtrace_task task)
{
    LIBTRACE_TELL_(task_switch, (task));
}

static inline libtrace_task libtrace_task_current(void)
{
    return LIBTRACE_ASK_(task_current, ());
}

/* The current task is about to wait on `task`. */
static inline void libtrace_task_wait(libtrace_task task)
{
    LIBTRACE_TELL_(task_wait, (task));
}

/* `by`, which may be LIBTRACE_CURRENT_TASK, takes the value of `task` or signals it. */
static inline void libtrace_task_read(libtrace_task task, libtrace_task by)
{
    LIBTRACE_TELL_(task_read, (task, by));
}

static inline void libtrace_task_signal(libtrace_task task, libtrace_task by)
{
    LIBTRACE_TELL_(task_signal, (task, by));
}

static inline void libtrace_task_resolve(libtrace_task task)
{
    LIBTRACE_TELL_(task_resolve, (task));
}

static inline void libtrace_task_fail(libtrace_task task, const char *message)
{
    LIBTRACE_TELL_(task_fail, (task, message));
}

/* It is a fault if `task` is neither resolved nor failed in the end. */
static inline void libtrace_task_should_resolve(libtrace_task task)
{
    LIBTRACE_TELL_(task_should_resolve, (task));
}

/* This thread's scheduler has nothing to run, until it wakes or switches to a task. */
static inline void libtrace_scheduler_sleep(const char *reason)
{
    LIBTRACE_TELL_(scheduler_sleep, (reason));
}

static inline void libtrace_scheduler_wake(void)
{
    LIBTRACE_TELL_(scheduler_wake, ());
}

/* Named heaps, for arenas and pools. Report a block after handing it out, and its release before
 * it can be handed out again. */

/* (libtrace_event heap, const void *block, size_t size). As a macro, it adds no frame to stacks. */
#define libtrace_heap_alloc(heap, block, size) libtrace_heap_allocator_()(heap, block, size)

static inline void libtrace_heap_free(libtrace_event heap, const void *block)
{
    LIBTRACE_TELL_(heap_free, (heap, block));
}

/* Frees all of the heap's blocks. */
static inline void libtrace_heap_reset(libtrace_event heap)
{
    LIBTRACE_TELL_(heap_reset, (heap));
}

/* Control. These act on the whole process, its allocator calls included. */

static inline void libtrace_pause(void)
{
    LIBTRACE_TELL_(pause, ());
}

/* Goes back to the mode before the pause, or to `full` in a program that started paused. */
static inline void libtrace_resume(void)
{
    LIBTRACE_TELL_(resume, ());
}

/* A pause that libtrace_resume() does not end, but only libtrace_start(). */
static inline void libtrace_stop(void)
{
    LIBTRACE_TELL_(stop, ());
}

static inline void libtrace_start(void)
{
    LIBTRACE_TELL_(start, ());
}

/* Whether events are being written: worth asking before preparing a costly payload. */
static inline int libtrace_is_recording(void)
{
    return LIBTRACE_ASK_(is_recording, ());
}

/* The path of this process's ring, or NULL if it has none. A forked child has another. */
static inline const char *libtrace_ring_path(void)
{
    const struct libtrace_api_ *api = libtrace_find_api_();
    return api ? api->ring_path() : LIBTRACE_NULL_;
}

/* The present on the scale of the trace's `time_ns`. */
static inline uint64_t libtrace_now(void)
{
    return LIBTRACE_ASK_(now, ());
}

/* From here on, the program's own events also carry a reading of `read_ns`, such as a simulation's
 * time. It must not write events itself. NULL ends that. */
static inline void libtrace_set_clock(libtrace_clock *read_ns)
{
    LIBTRACE_TELL_(set_clock, (read_ns));
}

#endif
