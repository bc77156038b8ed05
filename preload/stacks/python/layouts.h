/* Where each version of CPython keeps what a stack is made of. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Offsets into CPython's structures, which do not change within a minor version. 0 is a field that
 * the version does not have, except for the two that say otherwise. */
struct python_layout {
    uint8_t minor;
    /* _PyRuntimeState. From 3.13 on, the runtime publishes this offset. */
    uint8_t finalizing;
    /* PyThreadState */
    uint8_t thread_id, thread_evaluation, thread_frame;
    /* _PyCFrame, of which each call of the evaluation function has one on its stack up to 3.12.
     * `evaluation_frame` counts if `thread_frame` is 0. */
    uint8_t evaluation_caller, evaluation_frame;
    /* _PyInterpreterFrame, or PyFrameObject in 3.10. `frame_code` always counts. */
    uint8_t frame_code, frame_caller, frame_instruction, frame_owner, frame_is_entry;
    /* PyCodeObject. `code_size` is what its type gives as tp_basicsize, and from 3.11 on, where its
     * instructions start. From then on, `code_name` is the qualified name. */
    uint8_t code_name, code_file, code_lines, code_first_line, code_first_traceable, code_size;
    uint8_t code_version; /* each new code object of an interpreter gets the next number, or 0 */
    /* The headers before a compact string's characters. */
    uint8_t ascii_size, unicode_size;
};

/* In a header, so that each version gets a walk of its own with constant offsets. */
#define CODE_SINCE_3_11 .code_file = 112, .code_name = 128, .code_lines = 136
#define FRAME_SINCE_3_12 .frame_code = 0, .frame_caller = 8, .frame_instruction = 56
#define STRING_UNTIL_3_11 .ascii_size = 48, .unicode_size = 72
#define STRING_SINCE_3_12 .ascii_size = 40, .unicode_size = 56

/* clang-format off */
static const struct python_layout python_layouts[] = {
    {.minor = 10, .finalizing = 16,
     .thread_id = 176, .thread_evaluation = 48, .thread_frame = 24, .evaluation_caller = 8,
     .frame_code = 32, .frame_caller = 24, .frame_instruction = 96,
     .code_file = 104, .code_name = 112, .code_lines = 120, .code_first_line = 40, .code_size = 176,
     STRING_UNTIL_3_11},
    {.minor = 11, .finalizing = 24,
     .thread_id = 152, .thread_evaluation = 56, .evaluation_caller = 16, .evaluation_frame = 8,
     .frame_code = 32, .frame_caller = 48, .frame_instruction = 56, .frame_owner = 69,
     .frame_is_entry = 68,
     CODE_SINCE_3_11, .code_first_line = 72, .code_first_traceable = 168, .code_size = 184,
     STRING_UNTIL_3_11},
    {.minor = 12, .finalizing = 24, .code_version = 92,
     .thread_id = 136, .thread_evaluation = 56, .evaluation_caller = 8, .evaluation_frame = 0,
     FRAME_SINCE_3_12, .frame_owner = 70,
     CODE_SINCE_3_11, .code_first_line = 68, .code_first_traceable = 176, .code_size = 192,
     STRING_SINCE_3_12},
    {.minor = 13, .code_version = 92, .thread_id = 152, .thread_frame = 72,
     FRAME_SINCE_3_12, .frame_owner = 70,
     CODE_SINCE_3_11, .code_first_line = 68, .code_first_traceable = 184, .code_size = 200,
     STRING_SINCE_3_12},
    {.minor = 14, .code_version = 92, .thread_id = 152, .thread_frame = 72,
     FRAME_SINCE_3_12, .frame_owner = 74,
     CODE_SINCE_3_11, .code_first_line = 68, .code_first_traceable = 192, .code_size = 208,
     STRING_SINCE_3_12},
};
/* clang-format on */

enum { PYTHON_LAYOUT_COUNT = sizeof python_layouts / sizeof *python_layouts };

/* The memory must be readable. */
static inline uintptr_t python_word(uintptr_t object, size_t offset)
{
    uintptr_t word;
    __builtin_memcpy(&word, (const void *)(object + offset), sizeof word);
    return word;
}

static inline int32_t python_int(uintptr_t object, size_t offset)
{
    int32_t value;
    __builtin_memcpy(&value, (const void *)(object + offset), sizeof value);
    return value;
}
