/* Unwinds the copies of a snapshot's stacks, to tell which function has which part of them. */
#pragma once

#include "reader/scan/module_names.h"
#include "reader/scan/snapshot.h"

struct stack_frame {
    uint64_t address; /* within its current instruction */
    uint64_t stack_pointer;
    uint64_t registers[DWARF_REGISTER_COUNT]; /* only REGISTERS_KEPT_BY_CALLS */
};

struct frame_finder;

/* It lasts as long as the snapshot, and reads no file until it is asked for frames. */
struct frame_finder *frame_finder_new(const struct snapshot *snapshot, struct module_names *names);

/* An array of struct stack_frame, innermost first, which may be empty. A frame reaches up to the
 * stack pointer of the next. `*is_whole` says that the last is the thread's first function. */
GArray *frames_of_thread(struct frame_finder *finder, uint32_t thread, bool *is_whole);
