/* What x86_64.S and the C beside it agree on. Also for the assembler. */
#pragma once

/* Offsets in struct patched_call, which the thunk keeps on its stack. */
#define CALL_REGISTERS 32
#define CALL_ORIGINAL 104
#define CALL_VECTORS 112
#define CALL_SIZE 544

#define ATTACHMENT_IS_CLOSED 17

/* Offsets in struct direct_calls. */
#define DIRECT_HOOKS 0
#define DIRECT_ORIGINALS 32
#define DIRECT_INNER_START 64
#define DIRECT_INNER_SIZE 72

#ifndef __ASSEMBLER__
#include "ringbuf/format/attachment.h"

#pragma GCC visibility push(hidden)

/* A stub pushes r11, points that at its struct patched_function, and jumps here. */
extern const char patch_thunk[];

/* Under `attach`, a shared library's four commonest functions jump to these instead, and so reach
 * the hooks of a preload, with their fast paths. */
extern const char enter_malloc[], enter_calloc[], enter_realloc[], enter_free[];

extern struct direct_calls {
    void *hooks[DIRECT_COUNT], *originals[DIRECT_COUNT];
    uintptr_t inner_start, inner_size; /* as in struct attach_request */
} direct_calls;

/* Where `in_patched_function` lies in the library's TLS block. */
extern const uintptr_t guard_offset_in_block;

#pragma GCC visibility pop

_Static_assert(offsetof(struct attachment, is_closed) == ATTACHMENT_IS_CLOSED &&
                   offsetof(struct direct_calls, originals) == DIRECT_ORIGINALS &&
                   offsetof(struct direct_calls, inner_start) == DIRECT_INNER_START &&
                   offsetof(struct direct_calls, inner_size) == DIRECT_INNER_SIZE,
               "the assembler has other offsets");
#endif
