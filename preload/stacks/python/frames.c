#include "preload/stacks/python/frames.h"

#include <limits.h>
#include <pthread.h>
#include <time.h>

#include "preload/state/process.h"
#include "preload/system/memory.h"
#include "ringbuf/format/stored_stack.h"
#include "ringbuf/system/invariant.h"
#include "ringbuf/system/syscall.h"

enum {
    OBJECT_TYPE = 8,
    INSTRUCTION_SIZE = 2,
    /* Enough to hold every field that is read, in any version. */
    EVALUATION_SIZE = 24,
    FRAME_SIZE = 80,
    FRAME_OBJECT_SIZE = 100,

    /* From 3.12 on, each call of the evaluation function links a frame on its own stack in before
     * those that it runs. Such frames have the highest owners. */
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_EVALUATION = 3,
    /* 3.14 keeps flags in the lowest bits of a reference. */
    REFERENCE_TAGS = 3,

    /* Each frame that counts may bring one of the above, and one that has not started. */
    STEPS_PER_FRAME = 3,
    PATIENCE_STEPS = 2000,
    PATIENCE_STEP_NS = 1000000,
};

/* The interpreter keeps each thread's state under a pthread key, whose place in the runtime differs
 * from release to release. Asking for a key that does not exist gives NULL. */
static _Atomic pthread_key_t state_key;

static _Atomic(struct python_reader *) readers;

#define FOR_EACH_VERSION __attribute__((always_inline)) static inline

struct walk {
    struct python_reader *reader;
    const struct python_interpreter *interpreter;
    const struct python_layout *layout;
    struct python_stack *stack; /* a local copy, which stays in registers */
};

void python_frames_start_process(void)
{
    readers = NULL;
}

struct python_reader *python_reader_create(uint32_t depth_limit)
{
    struct python_reader *reader = private_memory(
        sizeof *reader + depth_limit * (sizeof(struct python_run) + sizeof(uint32_t)));
    if (!reader)
        return NULL;
    reader->limit = depth_limit;
    reader->stack.runs = (struct python_run *)(reader + 1);
    reader->stack.ids = (uint32_t *)(reader->stack.runs + depth_limit);
    reader->next = readers;
    while (!atomic_compare_exchange_weak(&readers, &reader->next, reader)) {
    }
    return reader;
}

static uint8_t byte_at(uintptr_t object, size_t offset)
{
    return *(const uint8_t *)(object + offset);
}

FOR_EACH_VERSION void end_run(struct python_stack *stack, uintptr_t anchor)
{
    if (stack->count == (stack->run_count ? stack->runs[stack->run_count - 1].end : 0))
        return;
    stack->runs[stack->run_count++] = (struct python_run){anchor, stack->count};
    stack->hash = ring_mix(stack->hash, anchor);
}

FOR_EACH_VERSION uint32_t add_id(const struct walk *walk, uint32_t id)
{
    struct python_stack *stack = walk->stack;
    if (stack->count == walk->reader->limit)
        return FRAME_CUT;
    stack->ids[stack->count++] = id;
    stack->hash = ring_mix(stack->hash, id);
    return 0;
}

/* Adds a readable frame, unless it has yet to start, as Python's own tracebacks do. Returns the
 * marker that ends the stack in its place, or 0. */
FOR_EACH_VERSION uint32_t add_frame(const struct walk *walk, uintptr_t frame)
{
    const struct python_layout *layout = walk->layout;
    struct python_code_cache *codes = &walk->reader->codes;
    uintptr_t code = python_word(frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS;
    int32_t position = python_int(frame, layout->frame_instruction);
    const struct python_lasting_id *kept = python_lasting_place(codes, code, position);
    bool is_kept = code && kept->code == code && kept->position == position;
    if (__builtin_expect(is_kept && kept->frame_id, 1))
        return add_id(walk, kept->frame_id);

    if (!is_readable(code, layout->code_size) ||
        python_word(code, OBJECT_TYPE) != walk->interpreter->code_type)
        return FRAME_NO_UNWIND;
    int32_t index = position;
    bool has_started = true;
    if (layout->code_first_traceable) {
        uintptr_t offset = python_word(frame, layout->frame_instruction) - code - layout->code_size;
        index = (int32_t)offset / INSTRUCTION_SIZE;
        has_started = index >= python_int(code, layout->code_first_traceable);
        if (!has_started && byte_at(frame, layout->frame_owner) != OWNED_BY_GENERATOR)
            return 0;
    }
    uint32_t id = python_frame_id(codes, layout, code, index);
    if (!is_kept && has_started && id != FRAME_UNKNOWN)
        python_keep_id(codes, (struct python_lasting_id){code, position, id});
    return add_id(walk, id);
}

/* Returns the marker for what is missing, or 0. `evaluation` is the innermost _PyCFrame, or 0. */
FOR_EACH_VERSION uint32_t add_frames(const struct walk *walk, uintptr_t frame, uintptr_t evaluation)
{
    const struct python_layout *layout = walk->layout;
    struct python_stack *stack = walk->stack;
    size_t frame_size = layout->frame_owner ? FRAME_SIZE : FRAME_OBJECT_SIZE;
    for (uint32_t steps = STEPS_PER_FRAME * (walk->reader->limit + 1); frame;
         frame = python_word(frame, layout->frame_caller)) {
        if (!steps-- || !is_readable(frame, frame_size))
            return FRAME_NO_UNWIND;
        if (layout->minor >= 12 && byte_at(frame, layout->frame_owner) >= OWNED_BY_EVALUATION) {
            end_run(stack, frame);
            continue;
        }
        uint32_t marker = add_frame(walk, frame);
        if (marker)
            return marker;
        if (layout->minor == 10 ||
            (layout->minor == 11 && byte_at(frame, layout->frame_is_entry))) {
            end_run(stack, evaluation);
            evaluation = is_readable(evaluation, EVALUATION_SIZE)
                             ? python_word(evaluation, layout->evaluation_caller)
                             : 0;
        }
    }
    return 0;
}

/* `state` is whatever the thread has under some key. */
FOR_EACH_VERSION void read_state(const struct walk *walk, uintptr_t state)
{
    const struct python_layout *layout = walk->layout;
    uintptr_t finalizing_thread = *walk->interpreter->finalizing_thread;
    if ((finalizing_thread && finalizing_thread != state) ||
        !is_readable(state, layout->thread_id + sizeof(uintptr_t)) ||
        python_word(state, layout->thread_id) != (uintptr_t)pthread_self())
        return;

    uintptr_t evaluation =
        layout->thread_evaluation ? python_word(state, layout->thread_evaluation) : 0;
    if (!layout->thread_frame && !is_readable(evaluation, EVALUATION_SIZE))
        return;
    uintptr_t frame = layout->thread_frame ? python_word(state, layout->thread_frame)
                                           : python_word(evaluation, layout->evaluation_frame);
    struct python_stack *stack = walk->stack;
    stack->marker = add_frames(walk, frame, evaluation);
    stack->hash += stack->marker;
    end_run(stack, 0);
}

FOR_EACH_VERSION void read_if_version(struct python_reader *reader,
                                      const struct python_interpreter *interpreter, uintptr_t state,
                                      unsigned layout_index)
{
    if (interpreter->layout_index != layout_index)
        return;
    struct python_stack stack = {.ids = reader->stack.ids, .runs = reader->stack.runs};
    read_state(&(struct walk){reader, interpreter, &python_layouts[layout_index], &stack}, state);
    INVARIANT(stack.run_count <= stack.count && stack.count <= reader->limit);
    /* One by one: a wider load would wait for the stores that have just been made. */
    reader->stack.count = stack.count;
    reader->stack.run_count = stack.run_count;
    reader->stack.marker = stack.marker;
    reader->stack.hash = stack.hash;
}

static void read_under_key(struct python_reader *reader,
                           const struct python_interpreter *interpreter, pthread_key_t key)
{
    uintptr_t state = (uintptr_t)interpreter->value_of_key(key);
    if (!state) {
        reader->stack = (struct python_stack){.ids = reader->stack.ids, .runs = reader->stack.runs};
        return;
    }
    python_begin_walk(&reader->codes);
    /* Sequentially consistent: either this sees that the interpreter is ending, or the thread that
     * ends it sees this, and waits before it unmaps anything. One thread is spared that fence. */
    if (atomic_load_explicit(&process->ring.concurrent, memory_order_relaxed))
        reader->is_reading = true;
    _Static_assert(PYTHON_LAYOUT_COUNT == 5, "each has a line here");
    read_if_version(reader, interpreter, state, 0);
    read_if_version(reader, interpreter, state, 1);
    read_if_version(reader, interpreter, state, 2);
    read_if_version(reader, interpreter, state, 3);
    read_if_version(reader, interpreter, state, 4);
    atomic_store_explicit(&reader->is_reading, false, memory_order_release);
}

void python_read_frames(struct python_reader *reader, const struct python_interpreter *interpreter)
{
    read_under_key(reader, interpreter, atomic_load_explicit(&state_key, memory_order_relaxed));
}

void python_search_frames(struct python_reader *reader,
                          const struct python_interpreter *interpreter)
{
    /* Other keys may hold pointers to what has been freed. */
    readable_forget_all();
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        read_under_key(reader, interpreter, key);
        if (reader->stack.count) {
            state_key = key;
            return;
        }
    }
}

/* At its end, the interpreter frees the frames of daemon threads, which may still be allocating in
 * native code. A reader that never finishes was abandoned by a signal handler. */
static void wait_for_readers(void)
{
    const struct timespec pause = {.tv_nsec = PATIENCE_STEP_NS};
    for (struct python_reader *reader = readers; reader; reader = reader->next) {
        for (int i = 0; reader->is_reading && i < PATIENCE_STEPS; i++)
            SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, NULL);
        reader->is_reading = false;
    }
}

void python_before_unmapping(const void *address, size_t size)
{
    const struct python_interpreter *interpreter = python;
    /* Until a forked child has started, the readers are its parent's. */
    if (interpreter && *interpreter->finalizing_thread && process->state == PROCESS_TRACED &&
        !process_state_is_parents())
        wait_for_readers();
    readable_forget((uintptr_t)address, size);
}
