/* Reads traces, live or recorded, from C and C++. docs/cursor.md is the manual.
 *
 *     struct libtrace_cursor *cursor = libtrace_cursor_open_pid(pid);
 *     libtrace_cursor_on_counter(cursor, show, NULL);
 *     while (libtrace_cursor_wait(cursor, -1) >= 0 && !libtrace_cursor_ended(cursor))
 *         libtrace_cursor_poll(cursor, 0);
 *     libtrace_cursor_close(cursor);
 *
 * Build with `pkg-config --cflags --libs libtrace-cursor`. A cursor is for one thread at a time.
 *
 * What a callback is given lasts until it returns. Later versions add members at the ends of those
 * structures, and values to the enums. Times are nanoseconds on CLOCK_MONOTONIC's scale. */
#ifndef LIBTRACE_CURSOR_H
#define LIBTRACE_CURSOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct libtrace_cursor;

/* Opening. A cursor starts at the oldest event that is still there, and follows running processes
 * until they end. Each returns NULL on failure. */

/* This process, which must have libtrace.so loaded. The cursor's own allocations are not traced,
 * and neither are those that an allocation callback makes. */
struct libtrace_cursor *libtrace_cursor_open_self(void);

/* A running process and its descendants. */
struct libtrace_cursor *libtrace_cursor_open_pid(int pid);

/* A ring file, an OCaml .events file, a folder of those, or a .trace file. */
struct libtrace_cursor *libtrace_cursor_open_path(const char *path);

/* Takes NULL. Not from a callback. */
void libtrace_cursor_close(struct libtrace_cursor *cursor);

/* One line that names the cause of this thread's last failure. */
const char *libtrace_cursor_error(void);

/* What callbacks are given. */

enum libtrace_cursor_heap_change {
    LIBTRACE_CURSOR_ALLOC,
    LIBTRACE_CURSOR_FREE,
    LIBTRACE_CURSOR_REALLOC, /* frees old_address and allocates address */
    LIBTRACE_CURSOR_RESET    /* frees all the blocks of a named heap */
};

struct libtrace_cursor_allocation {
    uint64_t time_ns;
    int32_t pid, tid;
    enum libtrace_cursor_heap_change kind;
    const char *call; /* "malloc", "free" and so on; NULL in a named heap */
    const char *heap; /* the name of the program's own heap, or NULL */
    uint64_t address, old_address;
    uint64_t size; /* 0 for a free */
    int sampled;   /* the block is a sample, and stands for others too */
};

enum libtrace_cursor_stage {
    LIBTRACE_CURSOR_PROCESS_START, /* text: the command. value: the parent's pid */
    LIBTRACE_CURSOR_PROCESS_EXIT,  /* value: the exit status, or -1 if it is not known */
    LIBTRACE_CURSOR_FORK,          /* value: the child's pid */
    LIBTRACE_CURSOR_EXEC,          /* text: the new program, if known */
    LIBTRACE_CURSOR_THREAD_START,
    LIBTRACE_CURSOR_THREAD_NAME, /* text */
    LIBTRACE_CURSOR_THREAD_EXIT,
    LIBTRACE_CURSOR_MODULE_LOAD,   /* text: the path */
    LIBTRACE_CURSOR_MODULE_UNLOAD, /* text: the path */
    LIBTRACE_CURSOR_MODE           /* text: "full", "paused" and so on */
};

struct libtrace_cursor_lifecycle {
    uint64_t time_ns;
    int32_t pid, tid;
    enum libtrace_cursor_stage kind;
    const char *text; /* or NULL */
    int64_t value;
};

enum libtrace_cursor_type {
    LIBTRACE_CURSOR_INT,
    LIBTRACE_CURSOR_UINT,
    LIBTRACE_CURSOR_DOUBLE,
    LIBTRACE_CURSOR_STRING,
    LIBTRACE_CURSOR_BYTES
};

/* These come in arrays, so this structure never grows. */
struct libtrace_cursor_field {
    const char *name;
    enum libtrace_cursor_type type;
    size_t size; /* of a string or of bytes */
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        const char *string;
        const uint8_t *bytes;
    } as;
};

/* A span is never paired with another's end: where that could happen, it is reported as cut. */
enum libtrace_cursor_cut {
    LIBTRACE_CURSOR_WHOLE,
    LIBTRACE_CURSOR_CUT_BY_LOSS,
    LIBTRACE_CURSOR_CUT_BY_PAUSE,
    LIBTRACE_CURSOR_NO_BEGINNING,
    LIBTRACE_CURSOR_NO_END,    /* the span around it, or its process, ended first */
    LIBTRACE_CURSOR_STILL_OPEN /* when the cursor ended */
};

/* Reported at its end. */
struct libtrace_cursor_span {
    uint64_t begin_ns, end_ns; /* their difference is its duration only if it is whole */
    int32_t pid, tid;          /* where it began */
    const char *name;
    enum libtrace_cursor_cut cut;
    uint32_t depth;
    uint64_t task;    /* or 0 */
    int of_collector; /* a phase of OCaml's collector */
    int allocations_known;
    uint64_t allocations, bytes_allocated; /* those of the spans within it included */
    const struct libtrace_cursor_field *begin_fields, *end_fields;
    size_t begin_field_count, end_field_count;
};

struct libtrace_cursor_counter {
    uint64_t time_ns;
    int32_t pid, tid;
    const char *name;
    int64_t value; /* after the change, and so right whatever was lost before */
};

/* A program's other events: instants, typed events, labels and what happens to tasks. */
struct libtrace_cursor_event {
    uint64_t time_ns;
    int32_t pid, tid;
    const char *kind; /* as `tracereader dump` has it: "instant", "custom", "label" and so on */
    const char *name; /* or NULL */
    const char *text; /* a label, a message or a reason; or NULL */
    uint64_t task, other_task;
    const struct libtrace_cursor_field *fields;
    size_t field_count;
};

/* Events of this thread before this moment are missing. */
struct libtrace_cursor_loss {
    uint64_t time_ns;
    int32_t pid, tid; /* tid is 0 for threads that are no longer known */
    uint64_t count;   /* 0 in an OCaml ring, which does not number its events */
    uint64_t words;   /* of an OCaml ring, if known */
};

/* Callbacks. Each call replaces the callback for its kind, and NULL removes it. A callback must
 * return: no exception or longjmp may leave it. */

void libtrace_cursor_on_allocation(struct libtrace_cursor *cursor,
                                   void (*callback)(const struct libtrace_cursor_allocation *,
                                                    void *data),
                                   void *data);
void libtrace_cursor_on_lifecycle(struct libtrace_cursor *cursor,
                                  void (*callback)(const struct libtrace_cursor_lifecycle *,
                                                   void *data),
                                  void *data);
void libtrace_cursor_on_span(struct libtrace_cursor *cursor,
                             void (*callback)(const struct libtrace_cursor_span *, void *data),
                             void *data);
void libtrace_cursor_on_counter(struct libtrace_cursor *cursor,
                                void (*callback)(const struct libtrace_cursor_counter *,
                                                 void *data),
                                void *data);
void libtrace_cursor_on_event(struct libtrace_cursor *cursor,
                              void (*callback)(const struct libtrace_cursor_event *, void *data),
                              void *data);
void libtrace_cursor_on_loss(struct libtrace_cursor *cursor,
                             void (*callback)(const struct libtrace_cursor_loss *, void *data),
                             void *data);

/* In an allocation callback: finds a frame of its stack, counted from the innermost, and returns
 * 1; or 0 past the last. `*module` is a path, or NULL where the code is in no file. `*offset` is a
 * return address as that file gives it or, in a Python file, a line. */
int libtrace_cursor_frame(const struct libtrace_cursor *cursor, size_t index, const char **module,
                          uint64_t *offset);

/* Reading. These two fail, with -1, only if they are called from one of the cursor's callbacks. */

/* Makes the callbacks for what has happened up to now, in time order, and returns how many.
 * Unless `limit` is 0, it stops after the event that brings them to that many. */
int64_t libtrace_cursor_poll(struct libtrace_cursor *cursor, size_t limit);

/* Sleeps until there is something to poll for, the cursor's end included, and returns 1. Returns 0
 * after `timeout_ms`, at a signal, or if the cursor has ended. A negative timeout is none. */
int libtrace_cursor_wait(struct libtrace_cursor *cursor, int timeout_ms);

/* Stops following: polling gives what has happened so far, and then the cursor ends. */
void libtrace_cursor_stop(struct libtrace_cursor *cursor);

/* Whether every callback has been made, and no event will come. */
int libtrace_cursor_ended(const struct libtrace_cursor *cursor);

/* Whether part of the source could not be read. A note then says which. */
int libtrace_cursor_damaged(const struct libtrace_cursor *cursor);

/* One line that a user should know about the source, or NULL past the last. */
const char *libtrace_cursor_note(const struct libtrace_cursor *cursor, size_t index);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
