/* The functions of <libtrace/cursor.h>. */
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "reader/cursor/callbacks.h"
#include "reader/inspect/namespaces.h"
#include "reader/sources/open.h"
#include "reader/stream/stream.h"
#include "ringbuf/system/clock.h"

enum {
    MILLISECOND_NS = 1000000,
    SHORTEST_SLEEP_NS = MILLISECOND_NS,
    USUAL_SLEEP_NS = 16 * MILLISECOND_NS,
    LONGEST_SLEEP_NS = 250 * MILLISECOND_NS,
    /* A look at many processes or a large folder costs more, so it is taken less often. */
    SLEEP_PER_LOOK = 300,
};

struct libtrace_cursor {
    struct trace *trace;
    struct source *source;
    struct callbacks callbacks;
    bool busy, ended;
    uint64_t last_ns, sleep_ns;
    size_t count, taken;
    struct event events[STREAM_BATCH];
};

static const struct open_options following = {.follow = true, .never_sleeps = true};

static __thread char last_error[1024];

const char *libtrace_cursor_error(void)
{
    return last_error;
}

static void set_error(const char *message)
{
    g_strlcpy(last_error, message, sizeof last_error);
}

/* Takes over the trace, and the source or else the error. */
static struct libtrace_cursor *new_cursor(struct trace *trace, struct source *source,
                                          bool reads_self, GError **error)
{
    if (!source) {
        set_error((*error)->message);
        g_clear_error(error);
        trace_free(trace);
        return NULL;
    }
    struct libtrace_cursor *cursor = g_new0(struct libtrace_cursor, 1);
    cursor->trace = trace;
    cursor->source = source;
    callbacks_init(&cursor->callbacks, trace, reads_self);
    return cursor;
}

struct libtrace_cursor *libtrace_cursor_open_self(void)
{
    bool was_muted = mute_if(true, true);
    GError *error = NULL;
    struct trace *trace = trace_new();
    struct libtrace_cursor *cursor =
        new_cursor(trace, source_open_self(trace, &following, &error), true, &error);
    mute_if(true, was_muted);
    return cursor;
}

struct libtrace_cursor *libtrace_cursor_open_pid(int pid)
{
    if (pid == getpid())
        return libtrace_cursor_open_self();
    GError *error = NULL;
    struct trace *trace = trace_new();
    return new_cursor(trace, source_open_process(trace, pid, &following, &error), false, &error);
}

/* Reading it as another's would trace the reading, and so never catch up. */
static bool is_own_ring(const char *path)
{
    g_autofree char *own_path = find_ring_of_process(proc_own_id(), NULL);
    struct stat own;
    struct stat named;
    return own_path && stat(own_path, &own) == 0 && stat(path, &named) == 0 &&
           own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

struct libtrace_cursor *libtrace_cursor_open_path(const char *path)
{
    if (!path) {
        set_error("no path was given");
        return NULL;
    }
    if (is_own_ring(path))
        return libtrace_cursor_open_self();
    char *paths[] = {(char *)path, NULL};
    GError *error = NULL;
    struct trace *trace = trace_new();
    return new_cursor(trace, source_open_paths(trace, paths, &following, &error), false, &error);
}

void libtrace_cursor_close(struct libtrace_cursor *cursor)
{
    if (!cursor)
        return;
    bool reads_self = cursor->callbacks.reads_self;
    bool was_muted = mute_if(reads_self, true);
    callbacks_clear(&cursor->callbacks);
    source_close_with_trace(cursor->source);
    g_free(cursor);
    mute_if(reads_self, was_muted);
}

void libtrace_cursor_on_allocation(struct libtrace_cursor *cursor,
                                   void (*callback)(const struct libtrace_cursor_allocation *,
                                                    void *data),
                                   void *data)
{
    cursor->callbacks.allocation = callback;
    cursor->callbacks.allocation_data = data;
}

void libtrace_cursor_on_lifecycle(struct libtrace_cursor *cursor,
                                  void (*callback)(const struct libtrace_cursor_lifecycle *,
                                                   void *data),
                                  void *data)
{
    cursor->callbacks.lifecycle = callback;
    cursor->callbacks.lifecycle_data = data;
}

void libtrace_cursor_on_span(struct libtrace_cursor *cursor,
                             void (*callback)(const struct libtrace_cursor_span *, void *data),
                             void *data)
{
    cursor->callbacks.span = callback;
    cursor->callbacks.span_data = data;
}

void libtrace_cursor_on_counter(struct libtrace_cursor *cursor,
                                void (*callback)(const struct libtrace_cursor_counter *,
                                                 void *data),
                                void *data)
{
    cursor->callbacks.counter = callback;
    cursor->callbacks.counter_data = data;
}

void libtrace_cursor_on_event(struct libtrace_cursor *cursor,
                              void (*callback)(const struct libtrace_cursor_event *, void *data),
                              void *data)
{
    cursor->callbacks.event = callback;
    cursor->callbacks.event_data = data;
}

void libtrace_cursor_on_loss(struct libtrace_cursor *cursor,
                             void (*callback)(const struct libtrace_cursor_loss *, void *data),
                             void *data)
{
    cursor->callbacks.loss = callback;
    cursor->callbacks.loss_data = data;
}

int libtrace_cursor_frame(const struct libtrace_cursor *cursor, size_t index, const char **module,
                          uint64_t *offset)
{
    uint32_t stack = cursor->callbacks.stack;
    for (; index && stack != NO_STACK; index--)
        stack = trace_stack(cursor->trace, stack).caller;
    if (stack == NO_STACK)
        return 0;
    const struct frame *frame = trace_frame(cursor->trace, trace_stack(cursor->trace, stack).frame);
    bool has_no_file = frame->module == NO_ID || frame->kind == FRAME_GENERATED;
    *module = has_no_file ? NULL : trace_module(cursor->trace, frame->module)->path;
    bool is_line = frame->kind == FRAME_SCRIPT && frame->symbol;
    *offset = is_line ? frame->symbol->locations[0].line : frame->offset;
    return 1;
}

/* The next event, which stays the next; or NULL if all up to `until_ns` have been taken. */
static const struct event *peek(struct libtrace_cursor *cursor, uint64_t until_ns)
{
    struct source *source = cursor->source;
    while (cursor->taken == cursor->count) {
        if (source->ended || source->reached_ns >= until_ns)
            return NULL;
        cursor->count = source->operations->read(source, cursor->events, STREAM_BATCH);
        cursor->taken = 0;
    }
    return &cursor->events[cursor->taken];
}

static void take(struct libtrace_cursor *cursor)
{
    g_assert(cursor->taken < cursor->count); /* peek() found it */
    const struct event *event = &cursor->events[cursor->taken++];
    cursor->last_ns = event->time_ns;
    callbacks_take(&cursor->callbacks, event);
}

static bool is_drained(const struct libtrace_cursor *cursor)
{
    return cursor->source->ended && cursor->taken == cursor->count;
}

static bool refuses_reentry(const struct libtrace_cursor *cursor)
{
    if (cursor->busy)
        set_error("a cursor cannot be read from one of its own callbacks");
    return cursor->busy;
}

int64_t libtrace_cursor_poll(struct libtrace_cursor *cursor, size_t limit)
{
    if (refuses_reentry(cursor))
        return -1;
    struct callbacks *callbacks = &cursor->callbacks;
    bool was_muted = mute_if(callbacks->reads_self, true);
    /* A fixed end, or a busy writer could keep this call from ever returning. */
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    uint64_t most = limit ? limit : UINT64_MAX;
    cursor->busy = true;
    callbacks->made = 0;
    while (callbacks->made < most && peek(cursor, now))
        take(cursor);
    if (callbacks->made < most && is_drained(cursor) && !cursor->ended) {
        spans_finish(callbacks->spans, cursor->last_ns);
        cursor->ended = true;
    }
    cursor->busy = false;
    mute_if(callbacks->reads_self, was_muted);
    return (int64_t)callbacks->made;
}

/* Passes over what no callback wants. `*saw_events` is set if there was any. */
static bool has_more(struct libtrace_cursor *cursor, uint64_t until_ns, bool *saw_events)
{
    bool was_muted = mute_if(cursor->callbacks.reads_self, true);
    const struct event *next;
    while ((next = peek(cursor, until_ns)) && !callbacks_may_want(&cursor->callbacks, next)) {
        *saw_events |= next->kind != EVENT_RSS;
        take(cursor);
    }
    mute_if(cursor->callbacks.reads_self, was_muted);
    return next || is_drained(cursor);
}

/* The first empty looks may only have fallen between two events. */
static uint64_t next_sleep(uint64_t last_sleep_ns, uint64_t look_ns)
{
    if (last_sleep_ns < USUAL_SLEEP_NS)
        return MAX(2 * last_sleep_ns, SHORTEST_SLEEP_NS);
    return CLAMP(look_ns * SLEEP_PER_LOOK, USUAL_SLEEP_NS, LONGEST_SLEEP_NS);
}

int libtrace_cursor_wait(struct libtrace_cursor *cursor, int timeout_ms)
{
    if (refuses_reentry(cursor))
        return -1;
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    uint64_t deadline = timeout_ms < 0 ? UINT64_MAX : now + (uint64_t)timeout_ms * MILLISECOND_NS;
    for (; !cursor->ended; now = ring_clock_ns(CLOCK_MONOTONIC)) {
        bool saw_events = false;
        uint64_t busy_ns = ring_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (has_more(cursor, now, &saw_events)) {
            cursor->sleep_ns = 0;
            return 1;
        }
        if (now >= deadline)
            break;
        busy_ns = ring_clock_ns(CLOCK_THREAD_CPUTIME_ID) - busy_ns;
        cursor->sleep_ns = saw_events ? USUAL_SLEEP_NS : next_sleep(cursor->sleep_ns, busy_ns);
        struct timespec pause = {.tv_nsec = (long)MIN(cursor->sleep_ns, deadline - now)};
        if (nanosleep(&pause, NULL) != 0)
            break;
    }
    return 0;
}

void libtrace_cursor_stop(struct libtrace_cursor *cursor)
{
    if (cursor->source->operations->stop)
        cursor->source->operations->stop(cursor->source);
}

int libtrace_cursor_ended(const struct libtrace_cursor *cursor)
{
    return cursor->ended;
}

int libtrace_cursor_damaged(const struct libtrace_cursor *cursor)
{
    return cursor->trace->damaged;
}

const char *libtrace_cursor_note(const struct libtrace_cursor *cursor, size_t index)
{
    const GPtrArray *notes = cursor->trace->notes;
    return index < notes->len ? g_ptr_array_index(notes, index) : NULL;
}
