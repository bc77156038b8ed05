/* What the stack walker and its host agree on: where a walk starts, and what the host provides. */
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

#define LIBUNWIND_NAME "libunwind.so.8"
typedef int backtrace_function(void **addresses, int capacity);

/* The walker's host defines these. All are lock-free and safe in signal handlers. */

/* As _dl_find_object, but true if it found one. */
struct dl_find_object;
bool walker_host_find_object(uintptr_t address, struct dl_find_object *found);

/* Whether the code at a return address that has no unwind data may keep a frame pointer. */
bool walker_host_keeps_frame_pointers(uintptr_t pc);

/* The id for a code address that the walker has not met before. `kind` is FRAME_RETURN or
 * FRAME_EXACT. Threads that race on one address may get different ids. */
uint32_t walker_host_frame_id(uintptr_t address, enum frame_kind kind);

/* The id for a stack that keeps recurring, or 0 to have it given frame by frame. */
uint32_t walker_host_stack_id(const uint32_t *ids, uint32_t depth);

/* Zeroed memory, aligned to 64 bytes, that is never freed, takes space only once touched and does
 * not pass to a forked child. NULL if there is none. */
void *walker_host_memory(size_t size);
