/* One event of the ordered stream, the same from every source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ringbuf/format/vocabulary.h"

/* A .trace stores these numbers: only ever append, and give each its row in event.c. */
enum event_kind {
    EVENT_ALLOC,         /* block, stack */
    EVENT_FREE,          /* block.address, perhaps stack */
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

    /* A program's own. Any of them may have a payload, if only for the program's clock. */
    EVENT_INSTANT,      /* name_id */
    EVENT_COUNTER,      /* name_id, counter */
    EVENT_BEGIN,        /* name_id, perhaps fields; see stream/spans.h */
    EVENT_END,          /* name_id, perhaps fields */
    EVENT_CUSTOM,       /* name_id, fields */
    EVENT_HEAP_ALLOC,   /* name_id, block.address, block.size, stack; no part of malloc's totals */
    EVENT_HEAP_FREE,    /* name_id, block.address */
    EVENT_HEAP_RESET,   /* name_id: frees all of the heap's blocks */
    EVENT_TASK_CREATE,  /* name_id is its kind, the text its label, task.other its parent */
    EVENT_TASK_FORK,    /* task.other becomes its parent */
    EVENT_TASK_SWITCH,  /* the thread leaves task.other, and runs it. Either may be 0 */
    EVENT_TASK_WAIT,    /* task.other waits on it */
    EVENT_TASK_READ,    /* task.other takes its value */
    EVENT_TASK_SIGNAL,  /* task.other signals it */
    EVENT_TASK_RESOLVE, /* task.id */
    EVENT_TASK_FAIL,    /* task.id; the text is the message */
    EVENT_TASK_SHOULD_RESOLVE,
    EVENT_SLEEP,        /* of the thread's scheduler; the text is the reason */
    EVENT_WAKE,         /* ends that */
    EVENT_LABEL,        /* a text */
    EVENT_SPAN_CONTEXT, /* payload_context(), for the innermost open span */
    EVENT_LIVE_SAMPLE,  /* block, stack: a live sample whose own event may be lost. Address 0 says
                         * that the ones that follow are all there are. Never shown */

    /* See ledger.h. Never shown. */
    EVENT_LEDGER,       /* how far the others can be trusted */
    EVENT_LEDGER_LEVEL, /* ledger, stack: the heap has so much more, or less */
    EVENT_LEDGER_CALLS, /* ledger, stack: so many more allocations were made */

    /* See findings.h. Never shown. */
    EVENT_SCAN,             /* scan */
    EVENT_UNREACHABLE,      /* found, stack; perhaps EVENT_INDIRECT */
    EVENT_UNJOINED_THREADS, /* found: the size of each one's stack; the stack that created them */
    EVENT_HOLDER,           /* holder, perhaps stack */
    EVENT_HELD,             /* found, stack: a link of the last holder's tree, in preorder */

    /* What RSS consists of. For each process there is the first, and then any of the others. */
    EVENT_RSS_SPLIT, /* rss_split */
    EVENT_RSS_PART,  /* rss_part */
    EVENT_RSS_SITE,  /* rss_site, stack: heap blocks of about one size */
    EVENT_RSS_PAGES, /* rss_pages: a range of the program's own mappings */

    /* name_id, counter: its value and all that the process has added, where events may lack some
     * of that. EVENT_ADDED if it has only risen; perhaps EVENT_VALUE_UNKNOWN. Never shown */
    EVENT_COUNTER_SUM,

    EVENT_RUNTIME_HOLDS, /* found, stack: see findings.h */
    EVENT_LEDGER_CENSUS, /* as EVENT_LEDGER_LEVEL, but beside the heap: see ledger.h */
    EVENT_KIND_COUNT,
};

enum event_flag {
    EVENT_TIMED = 1,     /* duration_ns holds the time spent in the allocator */
    EVENT_ANONYMOUS = 2, /* the mapping has no file behind it */

    EVENT_MAY_BE_MAPPINGS = 2, /* what was lost may have been such mappings */

    EVENT_ADDED = 4,         /* the counter was added to, not set */
    EVENT_MISSED_TURN = 8,   /* the task has run since the last switch to it that was delivered */
    EVENT_VALUE_UNKNOWN = 8, /* the counter may have been set during a pause */

    EVENT_SHARING_MEASURED =
        4, /* rss.shared_bytes is the kernel's figure, not the process's guess */

    EVENT_INDIRECT = 4,  /* only other unreachable blocks point to these */
    EVENT_OWN_COUNT = 8, /* the process counted these unjoined threads itself; no part of a scan */
};

struct payload;

/* The flags' upper half holds the level at which an acquired block is a sample, or 0. */
enum { EVENT_SAMPLE_SHIFT = 4 };

/* The ids index the tables of `struct trace`. Fields that a kind does not use are zero. */
struct event {
    uint64_t time_ns; /* CLOCK_MONOTONIC; never decreases along a stream */
    uint32_t process;
    uint32_t thread;
    uint32_t stack;       /* NO_STACK if none was recorded */
    uint32_t duration_ns; /* stops at UINT32_MAX */
    uint32_t name_id;     /* if event_has_name() */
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
            uint64_t excess_bytes, size, blocks; /* see event_ledger_amount() */
        } ledger;
        struct {
            uint64_t bytes;        /* without the tracer's; 0 if it cannot be measured any more */
            uint64_t shared_bytes; /* of those, what older processes of the tree account for */
        } rss;
        struct {
            uint64_t number;           /* the same for all processes that were measured together */
            uint64_t occasion, doubts; /* see rss_parts.h */
        } rss_split;
        struct {
            uint64_t part, bytes;
        } rss_part;
        struct {
            uint64_t blocks, reserved_bytes, resident_bytes;
        } rss_site;
        struct {
            uint64_t address, size, resident_bytes;
        } rss_pages;
        struct {
            uint64_t string;
            char text[2 *
                      sizeof(uint64_t)]; /* in place of that, until a ring's source delivers it */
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
            uint64_t count; /* 0 in an OCaml domain, whose events are not numbered */
            uint64_t words; /* of its ring, there; 0 if even that is unknown */
        } lost;
        struct {
            int64_t value; /* after the change, and so right whatever was lost before */
            int64_t added; /* with EVENT_ADDED */
        } counter;
        struct {
            uint64_t id, other; /* the program's own numbers; 0 is none */
        } task;
        struct {
            uint64_t refusal; /* a string: why there was none, or empty */
            uint64_t stopped_ns, flags;
        } scan;
        struct {
            uint64_t size, count;
            union {
                uint64_t kept_bytes;    /* of the indirectly lost blocks that go with these */
                uint64_t leaders_stack; /* with EVENT_INDIRECT, once it is in a struct scan */
                uint64_t depth;         /* from 1 */
            };
        } found;
        struct {
            uint64_t name; /* a string */
            uint64_t kind; /* enum holder_kind */
        } holder;
        struct {
            uint64_t words_before_payload[2];
            const struct payload *payload; /* only if event_is_user_event(); may be NULL */
        };
    };
};

static inline unsigned event_sample_level(const struct event *event)
{
    return event->flags >> EVENT_SAMPLE_SHIFT;
}

enum event_trait {
    HEAP_CALL = 1 << 0, /* to malloc or one of its family */
    ALLOCATES = 1 << 1, /* such a call that acquires a block */
    OF_MAPPING = 1 << 2,
    OF_LIFECYCLE = 1 << 3, /* of a thread, a process or a module; or a change of mode */
    ENDS_PROCESS = 1 << 4,
    MARKS_THREAD = 1 << 5, /* a turn in a thread's life, which its timeline shows */
    USER_EVENT = 1 << 6,   /* the program emitted it */
    HAS_NAME = 1 << 7,
    OF_SPAN = 1 << 8,
    MAY_END_SPANS = 1 << 9,
    OF_NAMED_HEAP = 1 << 10,
    OF_TASK = 1 << 11,
    OF_LEDGER = 1 << 12,
    FINDING = 1 << 13, /* see findings.h */
    OF_SCAN = 1 << 14,
    NAMES_STRING = 1 << 15, /* its first word is the id of a string */
    OF_RSS_SPLIT = 1 << 16,
};

struct event_traits {
    unsigned traits; /* enum event_trait */
    const char *name, *task_role, *text_role;
};

/* By kind. One from a newer file has a row of zeros. */
extern const struct event_traits event_traits[UINT8_MAX + 1];

/* Whether it has any of these traits. */
static inline bool event_is(const struct event *event, unsigned traits)
{
    return event_traits[event->kind].traits & traits;
}

/* HEAP_CALL without the table, for loops over every event. */
static inline bool event_is_heap_call(const struct event *event)
{
    return event->kind <= EVENT_REALLOC;
}

/* Turns a realloc into only its EVENT_ALLOC, or only its EVENT_FREE. */
void event_keep_half(struct event *event, enum event_kind half);

/* The name that `dump` prints. */
const char *event_kind_name(enum event_kind kind);

static inline bool event_is_user_event(const struct event *event)
{
    return event_is(event, USER_EVENT);
}

static inline bool event_has_name(const struct event *event)
{
    return event_is(event, HAS_NAME);
}

/* A hash table's key for the event's name within its process. */
static inline void *event_name_key(const struct event *event)
{
    return (void *)((uintptr_t)event->process << 32 | event->name_id);
}

static inline bool event_is_of_named_heap(const struct event *event)
{
    return event_is(event, OF_NAMED_HEAP);
}

static inline bool event_is_of_task(const struct event *event)
{
    return event_is(event, OF_TASK);
}

/* What `task.other` is to the event: "parent", "from" or "by". NULL if it has none. */
const char *task_event_role(const struct event *event);

/* What its payload's text is: "label", "message", "reason" or "text". NULL if it has none. */
const char *event_text_role(const struct event *event);
