/* The bytes of a ring file, in the writer's byte order. docs/ring-format.md explains them.
 *
 *     header and first tables | blocks | further tables
 *
 * Tables are never overwritten. The blocks hold the events, and are reused in a circle. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ringbuf/format/identity.h"
#include "ringbuf/format/vocabulary.h"

#define RING_MAGIC UINT64_C(0x0a676e6972746c89) /* "\x89ltring\n" */
#define RING_SUFFIX ".ring"
/* With a user's id, the name of the file in which the budget keeps its place in a folder. */
#define RING_SWEEP_PREFIX ".sweep-"

enum {
    RING_VERSION = 2,
    RING_HEADER_SIZE = 4096,
    RING_BLOCK_SIZE = 4096,
    RING_TABLE_UNIT = 16,
    RING_MAX_TABLE_SIZE = 256 << 20,
    RING_MAX_BLOCKS = 1 << 26,
    RING_MAX_DEPTH = MAX_DEPTH_SETTING + 1, /* and a marker */
    RING_MAX_TEXT = 24 << 10,
    RING_MAX_BUILD_ID = 32,
    RING_THREAD_NAME_SIZE = 16,
    RING_RECENT_CHILDREN = 16,
    RING_MAX_SAMPLES = 32000,
};

/* A table entry's offset among the tables, in RING_TABLE_UNITs. 0 is none. */
typedef uint32_t ring_ref;

/* The clocks, read at one moment. */
struct ring_anchor {
    uint64_t stamp;
    uint64_t monotonic_ns;
    int64_t wall_ns;
};

/* Calls counted outside the blocks, and so never lost. */
struct ring_totals {
    _Atomic uint64_t frees;
    _Atomic uint64_t bytes_allocated;
    _Atomic uint64_t size_classes[SIZE_CLASS_COUNT];
};

enum ring_end { RING_NOT_ENDED, RING_EXITED, RING_EXECUTED, RING_DETACHED };

/* What keeps the program's allocator calls from the ring. */
enum ring_obstacle {
    RING_NO_OBSTACLE,
    RING_OWN_ALLOCATOR,
    RING_SANITIZER,
    RING_NOT_PATCHED,   /* a recorder has found an allocator in the executable, but to no avail */
    RING_HALF_ATTACHED, /* until `attach` has put every patch in place */
};

/* How some of a module's calls get past the hooks, while the rest of the program is traced. */
enum ring_bypass {
    RING_NO_BYPASS,
    RING_BYPASS_DEEPBIND,
    RING_BYPASS_NAMESPACE,    /* dlmopen */
    RING_BYPASS_DIRECT_CALLS, /* to the module, which is an allocator */
    /* These name no module. */
    RING_BYPASS_DESTROYED_HEAP,   /* a patched mimalloc cannot list a heap's blocks */
    RING_BYPASS_UNKNOWN_FUNCTION, /* blocks come or go past the patched functions */
};

enum { RING_BYPASS_NAME_SIZE = 60 };

/* Why a ring is smaller than was asked for. */
enum ring_limit {
    RING_NOT_LIMITED,
    RING_LIMITED_BY_DISK,
    RING_LIMITED_BY_FILE_SIZE,
    RING_LIMITED_BY_ADDRESS_SPACE,
    RING_LIMITED_BY_KERNEL,
    RING_LIMITED_IN_GROWTH,
    RING_LIMIT_COUNT
};

struct ring_header {
    _Atomic uint64_t magic; /* stored last */
    uint32_t version;
    uint32_t first_tables_size; /* header included; the blocks start here */
    uint32_t block_capacity;
    uint32_t table_capacity; /* in bytes, both parts together */

    struct ring_identity identity;
    struct ring_anchor anchors[2]; /* a little apart, for the clock's first rate */
    uint32_t clock;                /* enum trace_clock */
    uint32_t start_mode;           /* enum trace_mode */
    uint32_t timed;                /* allocator calls carry durations */
    uint32_t empty_duration;       /* of timing nothing, in the clock's ticks */
    ring_ref executable;           /* struct ring_text */
    ring_ref arguments;            /* struct ring_text: each one ends with a NUL */
    uint32_t obstacle;             /* enum ring_obstacle */
    uint32_t sample_bytes;         /* the mean gap between samples of level 1 */
    _Atomic uint32_t mode_word;    /* see mode.h */
    _Atomic uint32_t modes_used;   /* a bit for each enum trace_mode */

    _Alignas(64) _Atomic uint64_t next_ticket;
    _Atomic uint32_t extent; /* see ring_extent() */
    _Atomic uint32_t tables_used;
    _Atomic int64_t resident_bytes; /* this file's part of the writer's RSS */
    _Atomic uint32_t limit;         /* enum ring_limit */

    /* Clocks that can read the same twice take each stamp from above this. */
    _Alignas(64) _Atomic uint64_t last_stamp;

    _Alignas(64) _Atomic uint64_t recorder_heartbeat; /* 0 without a recorder */
    _Atomic uint64_t abandoned_heartbeat;             /* writers gave up waiting at this one */
    _Atomic uint64_t recorder_waits, recorder_wait_ns;

    _Alignas(64) _Atomic ring_ref lanes; /* list of struct ring_lane_row */
    _Atomic ring_ref killed_children;    /* list of struct ring_killed_child */
    _Atomic ring_ref samples;            /* list of struct ring_sample */
    _Atomic uint64_t missed_samples;     /* for which there was no room */
    _Atomic uint32_t threads_started;
    _Atomic uint32_t children_started;
    _Atomic int32_t recent_children[RING_RECENT_CHILDREN]; /* to place orphans in the tree */
    _Atomic uint64_t peak_rss_bytes;

    /* Calls that had no lane to write to. */
    _Atomic uint64_t laneless_events;
    struct ring_totals laneless_totals;

    _Atomic uint32_t end; /* enum ring_end; stored after the fields below */
    int32_t exit_status;  /* -1 if unknown */
    uint64_t end_ns;
    uint32_t exec_drops_preload; /* the new environment does not preload the tracer */
    char exec_target[1024];

    uint32_t relative_removed; /* the budget took its parent's ring, or another of its own pid */

    /* enum trace_call: an allocator whose own functions are imported, but not hooked. */
    uint32_t missed_calls;

    /* The program has forbidden itself the TSC. Its stamps are estimated since, in sequence. */
    _Atomic uint32_t tsc_lost;
    struct ring_anchor last_tsc_anchor;

    /* The rest is 0 in version 1. */
    int64_t monotonic_offset_ns; /* what the writer's time namespace adds to the ring's times */
    uint64_t stack_start;        /* as in /proc/PID/stat, or 0; see liveness.h */
    uint32_t lock_is_lost;       /* the file system does not keep the lock without a descriptor */
    _Atomic uint64_t mode_lease; /* see heartbeat.h */
    uint32_t checksum;           /* see checksum.h, as for all others */
    _Atomic uint32_t outcome_checksum;
    uint32_t is_removed_at_end; /* LIBTRACE_KEEP=0, which its children inherit */

    _Atomic uint32_t bypass; /* enum ring_bypass; stored after the name */
    char bypassing_module[RING_BYPASS_NAME_SIZE];

    /* See guide.h. */
    uint64_t guide;
    _Atomic uint32_t exit_wait; /* enum ring_exit_wait */

    uint32_t is_attached;  /* the process ran before the ring did, and holds blocks from then */
    uint32_t was_searched; /* for an allocator in the executable, to patch it */

    /* See runtimes.h. */
    _Atomic uint32_t runtimes;        /* enum ring_runtime_flags */
    uint32_t python_version;          /* as PY_VERSION_HEX, if it is unknown; 0 before 3.10 */
    _Atomic ring_ref perf_map_sample; /* struct ring_file_part: some of what it once held */
    _Atomic ring_ref perf_map;        /* all of it, at the process's end; stored after the time */
    uint64_t perf_map_written_ns;

    /* See ledger.h. Every call reads this line. */
    _Alignas(64) _Atomic uint32_t copy_mark;
    _Atomic ring_ref ledger, ledger_of_samples; /* struct ring_ledger */

    /* A forked child's estimate of the part of its RSS that its parent holds too. */
    _Atomic uint64_t shared_rss_bytes;

    _Atomic ring_ref counters; /* list of struct ring_counter */

    /* If the ring has shrunk: a ticket below `former_tickets` may have been taken modulo
     * `former_blocks`, or modulo any power of two between that and the present count. */
    _Atomic uint64_t former_tickets;
    _Atomic uint32_t former_blocks;

    /* struct ring_text: libraries that may have an allocator of their own, a path a line. */
    _Atomic ring_ref heap_suspects;

    _Atomic uint32_t death_mark; /* a robust futex; see liveness.h */
    _Atomic uint32_t has_mapped; /* the program has made an anonymous mapping */
};

_Static_assert(sizeof(struct ring_header) <= RING_HEADER_SIZE, "the header outgrew its page");

/* For a header that has an `end`. */
static inline int64_t ring_end_wall_ns(const struct ring_header *header)
{
    return (int64_t)((uint64_t)header->identity.start_wall_ns + header->end_ns -
                     header->identity.start_ns);
}

/* The number of blocks that can be used so far, and whether that is all there will be. Ticket T is
 * for block T while the ring grows, and for block T modulo the count once that is final. */
static inline uint32_t ring_extent(uint32_t blocks, bool final)
{
    return blocks << 1 | final;
}

static inline uint32_t ring_extent_blocks(uint32_t extent)
{
    return extent >> 1;
}

static inline bool ring_extent_is_final(uint32_t extent)
{
    return extent & 1;
}

/* A lane is a sequence of blocks that one thread writes at a time. It passes from an ended thread
 * to a new one, and its counts run on, so rows follow the number of threads alive at once. */
struct ring_lane_row {
    ring_ref next;
    _Atomic uint32_t thread; /* the present owner's number, counted from 1 */
    _Atomic int32_t tid;
    _Atomic uint32_t owners; /* how many it has had */
    char thread_name[RING_THREAD_NAME_SIZE];
    _Atomic uint64_t thread_first_event; /* `events` when the present owner came */
    _Atomic uint64_t events;             /* written or dropped; stored after the totals */
    struct ring_totals totals;
    _Atomic uint64_t event_sum; /* of each event's summand, see checksum.h; from version 2 on */
    /* While the totals and the ledger may differ by a call, one more than the bytes that it
     * allocates; else 0. Any other difference is damage. */
    _Atomic uint64_t half_counted;
};

static inline size_t ring_lane_row_size(uint32_t version)
{
    return version > 1 ? sizeof(struct ring_lane_row) : offsetof(struct ring_lane_row, event_sum);
}

struct ring_text {
    uint16_t length;
    uint8_t checksum, unused;
    char bytes[];
};

/* The ring's own writer; its frames are no part of the program's stacks. */
enum { RING_MODULE_IS_TRACER = 1 };

struct ring_module {
    uint64_t bias; /* address in memory, less address in the file */
    uint64_t start, end;
    uint64_t file_size, file_mtime_ns; /* 0 where there is a build id */
    ring_ref path;                     /* struct ring_text */
    uint8_t flags, checksum;
    uint16_t build_id_length;
    uint8_t build_id[RING_MAX_BUILD_ID];
};

/* A frame's id is its ring_ref. A marker's id is its kind. */
struct ring_frame {
    uint64_t address;
    ring_ref module; /* or 0 */
    uint16_t kind;   /* enum frame_kind */
    uint8_t checksum;
    uint8_t is_openmps_own_call; /* a direct one in that runtime, and so not to a task */
};

/* A slot for a sampled block. It is used again once that block is freed. */
struct ring_sample {
    ring_ref next;
    _Atomic uint32_t version; /* odd while it holds a live block */
    uint64_t address, size;
    uint64_t stamp, time_ns;
    uint32_t thread;
    int32_t tid;
    union {                   /* for the writer alone */
        _Atomic uint32_t row; /* in the ledger of samples */
        _Atomic ring_ref next_spare;
    };
    uint8_t call, level;
    uint16_t depth;
    uint32_t frames[]; /* outermost first */
};

enum { RING_COUNTER_SHARDS = 8 };

/* The latest setting by some of the lanes, in a cache line of its own. */
struct ring_counter_setting {
    _Atomic uint64_t stamp; /* 0 if there was none */
    _Atomic uint64_t base;  /* the value, less all that had been added by then */
    uint64_t unused[6];
};

/* What this image has done to one of the program's counters, whatever becomes of the events. Only
 * a setting during a pause leaves no trace here. */
struct ring_counter {
    ring_ref next, name;
    _Atomic uint32_t is_level; /* it has been set or lowered */
    uint32_t unused;
    _Atomic uint64_t added;
    uint64_t rest_of_line[5];
    struct ring_counter_setting settings[RING_COUNTER_SHARDS];
};

struct ring_killed_child {
    ring_ref next;
    int32_t pid;
    int32_t signal;
    uint32_t unused;
    uint64_t time_ns;
};

enum ring_block_state {
    RING_BLOCK_OPEN,    /* its lane may append; a claimer may take it */
    RING_BLOCK_WRITING, /* its lane is storing into it; nobody may take it */
    RING_BLOCK_SEALED,  /* nobody may append; a claimer is waiting for the recorder */
};

struct ring_block {
    _Atomic uint64_t control; /* see ring_control() */
    _Atomic uint64_t drained; /* the recorder has copied what this control word, if open, covers */
    uint64_t first_event;     /* the lane's `events` before this block */
    uint64_t first_stamp;     /* read before its ticket, so later blocks' events are no earlier */
    ring_ref lane;
    _Atomic uint32_t checksum; /* of what was published when its lane last left it or ended */
    uint8_t records[RING_BLOCK_SIZE - 40];
};

_Static_assert(sizeof(struct ring_block) == RING_BLOCK_SIZE, "a block has padding");

enum { RING_STATE_MASK = 3, RING_LENGTH_SHIFT = 2, RING_SEQUENCE_SHIFT = 14 };

/* One word says which claim a block belongs to (its ticket plus one), how many bytes of records are
 * published, and who may store into it, so that one atomic operation changes them together. */
static inline uint64_t ring_control(uint64_t sequence, uint32_t length, enum ring_block_state state)
{
    return sequence << RING_SEQUENCE_SHIFT | (uint64_t)length << RING_LENGTH_SHIFT | state;
}

static inline uint64_t ring_control_sequence(uint64_t control)
{
    return control >> RING_SEQUENCE_SHIFT;
}

static inline uint32_t ring_control_length(uint64_t control)
{
    return (control & ((1 << RING_SEQUENCE_SHIFT) - 1)) >> RING_LENGTH_SHIFT;
}

static inline enum ring_block_state ring_control_state(uint64_t control)
{
    return (enum ring_block_state)(control & RING_STATE_MASK);
}

static inline uint64_t ring_control_in_state(uint64_t control, enum ring_block_state state)
{
    return (control & ~(uint64_t)RING_STATE_MASK) | state;
}
