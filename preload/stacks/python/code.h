/* Gives an instruction of a code object the frame id of its function, file and line.
 *
 * Code objects come and go unseen, and a new one often gets the address of the last, as do its name
 * and its line table. So a remembered id is used only while a hash of all that went into it holds.
 */
#pragma once

#include "preload/stacks/python/interpreter.h"

enum { PYTHON_CODE_BITS = 10 };

struct python_instruction {
    uintptr_t code;
    uint64_t hash;
    int32_t index;
    uint32_t line_bytes_used;
    uint32_t frame_id;
};

/* One lane's, and zeroed at first. */
struct python_code_cache {
    struct python_instruction instructions[1 << PYTHON_CODE_BITS];
};

/* `code` is a readable code object, but what it points to may be anything. FRAME_UNKNOWN if that is
 * not readable, or the ring has no room. */
uint32_t python_frame_id(struct python_code_cache *cache, const struct python_layout *layout,
                         uintptr_t code, int32_t index);
