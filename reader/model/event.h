/* One event of the ordered stream, the same from every source. */
#pragma once

#include <stdint.h>

#include "ringbuf/vocabulary.h"

/* A .trace stores these numbers: only ever append. */
enum event_kind {
    EVENT_ALLOC,         /* block, stack */
    EVENT_FREE,          /* block.address */
    EVENT_REALLOC,       /* block, stack: frees old_address and allocates address, at once */
    EVENT_MAP,           /* mapping, stack: replaces whatever was mapped in its range */
    EVENT_UNMAP,         /* mapping, stack: any range, mapped or not */
    EVENT_RSS,           /* rss */
    EVENT_THREAD_START,  /* the stack is the creator's */
    EVENT_THREAD_NAME,   /* name; `thread` is the one that was named */
    EVENT_THREAD_EXIT,   /* a thread's last destructors can still allocate after this */
    EVENT_PROCESS_START, /* a process's first event */
    EVENT_FORK,          /* fork, stack */
    EVENT_EXEC,          /* a process's last event, if it ended by exec */
    EVENT_PROCESS_EXIT,  /* a process's last event, if it ended in any other way */
    EVENT_MODULE_LOAD,   /* module */
    EVENT_MODULE_UNLOAD, /* module */
    EVENT_MODE,          /* mode; until the first of these, a process is in its start_mode */
    EVENT_LOST,          /* lost: events of `thread` before this moment are missing */
    EVENT_KIND_COUNT
};

enum event_flag {
    EVENT_TIMED = 1,     /* duration_ns holds the time spent in the allocator */
    EVENT_ANONYMOUS = 2, /* the mapping has no file behind it */
};

/* The ids index the tables of `struct trace`. Fields that a kind does not use are zero. */
struct event {
    uint64_t time_ns; /* CLOCK_MONOTONIC; never decreases along a stream */
    uint32_t process;
    uint32_t thread;
    uint32_t stack;       /* NO_STACK if none was recorded */
    uint32_t duration_ns; /* stops at UINT32_MAX */
    uint8_t kind;         /* enum event_kind */
    uint8_t call;         /* enum trace_call */
    uint8_t flags;        /* enum event_flag */
    union {
        uint64_t words[3];
        struct {
            uint64_t address, size, old_address;
        } block;
        struct {
            uint64_t address, size;
        } mapping;
        struct {
            uint64_t bytes; /* without the ring's pages */
        } rss;
        struct {
            uint64_t string;
        } name;
        struct {
            uint64_t child_pid;
        } fork;
        struct {
            uint64_t id, address, size;
        } module;
        struct {
            uint64_t mode; /* enum trace_mode */
        } mode;
        struct {
            uint64_t count;
        } lost;
    };
};

/* The name that `dump` prints. */
const char *event_kind_name(enum event_kind kind);
