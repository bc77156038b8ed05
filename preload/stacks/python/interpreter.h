/* Finds CPython among the modules, and knows where each version keeps what a stack is made of. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "preload/loader/image.h"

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
     * instructions start. */
    uint8_t code_name, code_file, code_lines, code_first_line, code_first_traceable, code_size;
    /* The headers before a compact string's characters. */
    uint8_t ascii_size, unicode_size;
};

struct python_interpreter {
    struct python_layout layout;
    uintptr_t code_type;
    const _Atomic uintptr_t *finalizing_thread; /* its state; 0 until Py_Finalize() */
    void *(*value_of_key)(pthread_key_t key);   /* pthread_getspecific */
    struct address_range module, evaluation_function;
};

/* NULL while no known version is loaded. A forked child keeps it. */
extern __attribute__((visibility("hidden"))) const struct python_interpreter *_Atomic python;

/* The first interpreter is taken. One of an unknown version is noted in the ring's header. */
void python_notice_module(const struct link_map *map, struct address_range range);
void python_forget_module(struct address_range range);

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
