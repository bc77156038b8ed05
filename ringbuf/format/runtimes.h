/* The frames of interpreters and of generated code. Each has its kind where a struct ring_frame
 * has, and its id is its ring_ref too. */
#pragma once

#include <stddef.h>

#include "ringbuf/format/layout.h"

/* What a reader should know of the process's runtimes. */
enum ring_runtime_flags {
    RING_UNKNOWN_PYTHON = 1,
    RING_RUNS_JAVASCRIPT = 2,
    RING_JAVASCRIPT_LACKS_MAP = 4,
    RING_JAVASCRIPT_HIDES_INTERPRETED = 8,
    RING_RUNS_JAVA = 16,
    RING_JAVA_LACKS_FRAME_POINTERS = 32,
    RING_RUNS_GO = 64,
};

/* Pids repeat, and a perf map is left behind. Files are dated by a clock that lags a little. */
static inline bool ring_is_own_perf_map(const struct ring_header *header, int64_t written_ns)
{
    enum { LONGEST_LAG_NS = 20000000 };
    return header->is_attached || written_ns >= header->identity.start_wall_ns - LONGEST_LAG_NS;
}

struct ring_script_frame {
    ring_ref function; /* struct ring_text */
    uint32_t line;     /* or 0 */
    ring_ref file;     /* struct ring_text */
    uint16_t kind;     /* FRAME_SCRIPT */
    uint8_t checksum, unused;
    uint32_t first_line; /* of its function, which tells that from others of its name */
};

_Static_assert(offsetof(struct ring_script_frame, kind) == offsetof(struct ring_frame, kind),
               "a reader tells frames apart by their kind");

enum ring_code_fate { RING_CODE_NOT_CHECKED, RING_CODE_INTACT, RING_CODE_REPLACED };

enum { RING_CODE_SAMPLE_SIZE = 16 };

/* An address says which generated code is meant only together with a moment. */
struct ring_generated_frame {
    struct ring_frame frame; /* FRAME_GENERATED, with no module */
    uint64_t map_size;       /* of the process's perf map, when the frame was first met */
    uint64_t wall_ns;        /* that moment, on the coarse clock that dates files */
    ring_ref next;           /* for the writer alone */
    _Atomic uint32_t fate;   /* enum ring_code_fate, when the process ended */
    uint8_t code[RING_CODE_SAMPLE_SIZE]; /* from the address on, at that moment */
};

/* The JVM patches a call or a jump here and there in code that stays the same method. */
static inline bool ring_code_is_same(const uint8_t *before, const uint8_t *now)
{
    enum { LONGEST_PATCH = 5 };
    unsigned changed = 0;
    for (unsigned i = 0; i < RING_CODE_SAMPLE_SIZE; i++)
        changed += before[i] != now[i];
    return changed <= LONGEST_PATCH;
}
