/* Walks the stack as a hook does, and judges the result. The truth comes from libgcc's unwinder,
 * which every cross compiler brings along. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "tests/walker/host.h"

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define USE(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

#define REQUIRE(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _Exit(1);                                                       \
        }                                                                   \
    } while (0)

/* Often enough that a stack is walked anew, found in the chain, and recognised as a whole. */
enum { REPEATS = 2500 };

struct test_case {
    const char *name;
    void (*run)(void);
};

/* Each ends with an empty entry. */
extern const struct test_case frame_cases[], foreign_cases[], process_cases[];

void probe_start(uint32_t depth_limit);
void probe_start_thread(size_t stack_size);

/* The stack must equal libgcc's, and have no marker unless it is too deep. */
void probe(void);

/* The same, but it must end with the marker for missing unwind data. */
void probe_broken(void);

/* For stacks that libgcc would crash on. */
void probe_unchecked(void);

/* What the thread's latest probe saw, rebuilt from the changes alone. */
struct walked_stack probe_latest(void);

unsigned long probe_count(void);

/* Runs `function` on the given stack, until it returns. */
void run_on_fiber(void (*function)(void), void *stack, size_t size);

/* Writable pages with an unreadable one on either side. */
char *map_guarded(size_t size);
