/* The stack walker: turns the calling thread's stack into frame ids.
 *
 * It only reads, never faults, takes no lock and leaves errno alone. A signal handler may walk
 * while the thread that it interrupted is walking, as long as each has its own `struct walker`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ringbuf/format/vocabulary.h"

enum { WALKER_MAX_DEPTH = MAX_DEPTH_SETTING };

/* The ids of the markers, which only ever stand outermost. The host's own ids are larger. */
enum { WALKER_ID_CUT = FRAME_CUT, WALKER_ID_NO_UNWIND = FRAME_NO_UNWIND };

/* The registers of a hook's caller, as they will be once the hook has returned. */
struct walk_origin {
    uintptr_t pc, sp, fp;
};

/* On aarch64, clang's __builtin_dwarf_cfa gives the frame pointer instead. */
#if defined(__aarch64__) && defined(__clang__)
#define CALLERS_SP() __builtin_sponentry()
#else
#define CALLERS_SP() __builtin_dwarf_cfa()
#endif

/* Must be expanded in the hook itself, which must still be running during the walk. */
#define WALK_ORIGIN()                                                                      \
    ((struct walk_origin){(uintptr_t)__builtin_return_address(0), (uintptr_t)CALLERS_SP(), \
                          *(uintptr_t *)__builtin_frame_address(0)})

struct walked_stack {
    const uint32_t *ids; /* outermost first; valid until this walker's next walk */
    uint32_t depth;
    uint32_t kept; /* this many leading ids are those of this walker's previous walk */

    /* The host's id for the whole stack, or 0. A walk that gives one keeps no ids, and is not the
     * "previous walk" of the next. */
    uint32_t stack_id;
};

/* One thread's remembered stack. */
struct walker;

/* Call once in each process image, before any walk, and again in a forked child: every id and every
 * `struct walker` from before is then void. `depth_limit` is at most WALKER_MAX_DEPTH. */
void walker_start_process(uint32_t depth_limit);

#define LIBUNWIND_NAME "libunwind.so.8"

/* Makes later walks use libunwind. Call it from a constructor, as it loads the library. Returns
 * NULL, or why that is not possible. */
const char *walker_use_libunwind(void);

/* NULL without memory. A walker is never freed; it passes from thread to thread. */
struct walker *walker_create(void);

/* Gives `walker` to the calling thread, and forgets the stack that it remembered. `stack_size` is
 * the size that the thread was created with, or 0 where that is not known. */
void walker_adopt(struct walker *walker, size_t stack_size);

struct walked_stack walker_walk(struct walker *walker, const struct walk_origin *origin);

/* The code in [start, end) is gone: no thread's later walk uses what was learnt about it. */
void walker_forget_code(uintptr_t start, uintptr_t end);

/* The walker's host defines these. All are lock-free and safe in signal handlers. */

/* The id for a code address that the walker has not met before. `kind` is FRAME_RETURN or
 * FRAME_EXACT. Threads that race on one address may get different ids. */
uint32_t walker_host_frame_id(uintptr_t address, enum frame_kind kind);

/* The id for a stack that keeps recurring, or 0 to have it given frame by frame. */
uint32_t walker_host_stack_id(const uint32_t *ids, uint32_t depth);

/* Zeroed memory, aligned to 64 bytes, that is never freed, takes space only once touched and does
 * not pass to a forked child. NULL if there is none. */
void *walker_host_memory(size_t size);
