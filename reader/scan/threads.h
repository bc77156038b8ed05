/* The threads of a stopped process: which of their registers and how much of their stacks are in
 * use, and which threads have ended. */
#pragma once

#include "reader/inspect/stop.h"
#include "reader/scan/regions.h"

struct scanned_thread {
    pid_t tid;
    uint64_t thread_pointer;
    uint64_t instruction_pointer, stack_pointer;
    uint64_t registers[DWARF_REGISTER_COUNT];
    uint32_t live_registers; /* a bit for each */
    bool is_between_calls;   /* so its vector registers and its red zone are dead */
    uint64_t frames_end; /* of its REGION_FRAMES; 0 if it runs on a stack of the program's own */
};

/* An array of struct scanned_thread, the main thread first. */
GArray *scanned_threads_new(const struct subject *subject, const struct stopped_process *process);

/* Gives the parts of their stacks and their TLS their roles, and sets each `frames_end`. */
void mark_thread_regions(const struct subject *subject, GArray *threads, GArray *regions);

/* An array of struct guide_thread: those that have ended, and were neither joined nor detached. */
GArray *unjoined_threads_new(const struct subject *subject, const GArray *threads);

/* Whether one has a block out of the shadow, whose contents would be missed. */
bool any_thread_is_resizing(const struct subject *subject, const GArray *threads);
