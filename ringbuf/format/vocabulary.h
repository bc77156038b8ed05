/* The words that writers and readers share. Files store these numbers: only ever append. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum trace_mode {
    MODE_FULL,
    MODE_EVENTS,
    MODE_SAMPLED,
    MODE_COUNTERS,
    MODE_PAUSED,
    MODE_HEAP,
    MODE_COUNT
};

/* Ends with NULL. */
extern const char *const mode_names[MODE_COUNT + 1];

/* As an event. */
static inline bool mode_has_every_call(enum trace_mode mode)
{
    return mode == MODE_FULL || mode == MODE_EVENTS;
}

/* So it keeps the ledger of all blocks. */
static inline bool mode_sees_every_call(enum trace_mode mode)
{
    return mode_has_every_call(mode) || mode == MODE_HEAP;
}

static inline bool mode_has_every_stack(enum trace_mode mode)
{
    return mode == MODE_FULL || mode == MODE_HEAP;
}

enum trace_clock { TRACE_CLOCK_TSC, TRACE_CLOCK_MONOTONIC, TRACE_CLOCK_COARSE, TRACE_CLOCK_COUNT };

/* The function that the program called. */
enum trace_call {
    CALL_NONE,
    CALL_MALLOC,
    CALL_CALLOC,
    CALL_REALLOC,
    CALL_REALLOCARRAY,
    CALL_POSIX_MEMALIGN,
    CALL_ALIGNED_ALLOC,
    CALL_MEMALIGN,
    CALL_VALLOC,
    CALL_PVALLOC,
    CALL_NEW,
    CALL_NEW_ARRAY,
    CALL_FREE,
    CALL_FREE_SIZED,
    CALL_FREE_ALIGNED_SIZED,
    CALL_DELETE,
    CALL_DELETE_ARRAY,
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MREMAP,
    CALL_BRK,
    CALL_SBRK,
    CALL_FORK,
    CALL_VFORK,
    CALL_POSIX_SPAWN,
    CALL_SYSTEM,
    CALL_POPEN,
    CALL_JEMALLOC, /* mallocx and its family */
    CALL_MIMALLOC, /* mi_malloc and its family */
    CALL_TCMALLOC, /* tc_malloc and its family */
    CALL_COUNT
};

enum frame_kind {
    FRAME_RETURN,    /* a return address: the call is the instruction before it */
    FRAME_EXACT,     /* an interrupted instruction, or a function's entry */
    FRAME_CUT,       /* marker: outer frames were beyond the depth limit */
    FRAME_NO_UNWIND, /* marker: the frame within it has no usable unwind data */
    FRAME_UNKNOWN,   /* marker: a frame that could not be stored */
    FRAME_SCRIPT,    /* a line of a Python function */
    FRAME_GENERATED, /* a return address in code that is in no module */
    FRAME_KIND_COUNT
};

static inline bool frame_kind_is_marker(uint64_t kind)
{
    return kind >= FRAME_CUT && kind <= FRAME_UNKNOWN;
}

/* The largest LIBTRACE_DEPTH. */
enum { MAX_DEPTH_SETTING = 900 };

/* A sample of level N was drawn with a mean gap of the process's setting times 2^(N-1). */
enum { MAX_SAMPLE_LEVEL = 15 };

/* Size class 0 holds sizes 0 and 1, and class N the sizes above 2^(N-1) up to 2^N. The last class
 * has no upper end. */
enum { SIZE_CLASS_COUNT = 48 };

static inline unsigned size_class_of(uint64_t size)
{
    unsigned class = size <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(size - 1);
    return class < SIZE_CLASS_COUNT ? class : SIZE_CLASS_COUNT - 1;
}

/* Static strings; "unknown" for a number that this version does not know. */
const char *trace_mode_name(unsigned mode);
const char *trace_clock_name(unsigned clock);
const char *trace_call_name(unsigned call);

/* The number for a name in any letter case, or -1. */
int trace_mode_from_text(const char *text);
int trace_clock_from_text(const char *text);
