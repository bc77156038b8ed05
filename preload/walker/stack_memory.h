/* Knows which words a walk can read without a fault. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No system has smaller pages. */
enum { SMALLEST_PAGE = 4096 };

struct stack_memory {
    /* The part of the thread's own stack that has been in use, and so stays mapped. */
    uintptr_t low, size;

    /* Off that stack, the one page that this walk has made sure of. */
    uintptr_t sure_page;

    /* The stack reaches no lower than this. If `floor_is_guess`, it may end sooner. */
    uintptr_t floor;
    bool floor_is_guess;
};

void stack_memory_start_process(void);

/* For the calling thread. `stack_size` is 0 if unknown. */
void stack_memory_init(struct stack_memory *memory, size_t stack_size);

/* Asks the kernel about the page with this number. False also if it may not be asked. */
bool page_is_readable(uintptr_t page);

void stack_memory_extend(struct stack_memory *memory, uintptr_t sp);
bool stack_memory_probe(struct stack_memory *memory, uintptr_t address);

static inline bool stack_memory_is_known(const struct stack_memory *memory, uintptr_t address)
{
    return address - memory->low < memory->size;
}

/* `sp` is the stack pointer of a function that is waiting for its callee. */
static inline void stack_memory_begin_walk(struct stack_memory *memory, uintptr_t sp)
{
    memory->sure_page = (sp - 1) / SMALLEST_PAGE;
    if (__builtin_expect(!stack_memory_is_known(memory, sp), 0))
        stack_memory_extend(memory, sp);
}

static inline bool stack_memory_read(struct stack_memory *memory, uintptr_t address,
                                     uintptr_t *word)
{
    if (address % sizeof *word != 0)
        return false;
    if (__builtin_expect(!stack_memory_is_known(memory, address), 0) &&
        !stack_memory_probe(memory, address))
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}
