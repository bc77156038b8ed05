/* Reads the calling thread's Python frames from the interpreter's memory. It calls nothing of
 * Python's and needs no GIL, since only the thread itself changes its frames. */
#pragma once

#include "preload/stacks/python/code.h"
#include "preload/stacks/python/interpreter.h"

/* The frames that one call of the evaluation function runs. */
struct python_run {
    uintptr_t anchor; /* an address in that call's part of the native stack, or 0 if unknown */
    uint32_t end;     /* its frames are those from the previous run's `end` to this */
};

/* Innermost first. */
struct python_stack {
    uint32_t *ids;
    struct python_run *runs; /* none is empty */
    uint32_t count, run_count;
    /* A marker for outer frames that are missing, or 0. */
    uint32_t marker;
    uint64_t hash; /* of all the above */
};

/* One lane's. */
struct python_reader {
    struct python_stack stack; /* the latest */
    uint32_t limit;
    atomic_bool is_reading;
    struct python_reader *next;
    struct python_code_cache codes;
};

void python_frames_start_process(void);

/* NULL without memory. */
struct python_reader *python_reader_create(uint32_t depth_limit);

/* Sets `reader->stack`. */
void python_read_frames(struct python_reader *reader, const struct python_interpreter *interpreter);

/* For a thread that runs Python code, but had no frames: looks for where the interpreter keeps each
 * thread's state, and reads again. */
void python_search_frames(struct python_reader *reader,
                          const struct python_interpreter *interpreter);

/* Call before the program unmaps memory, if `python` is set. */
void python_before_unmapping(const void *address, size_t size);
