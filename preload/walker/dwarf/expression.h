/* Evaluates the rules of a row, DWARF expressions included, against a frame's registers. */
#pragma once

#include "preload/walker/dwarf/cfi.h"

enum { EXPRESSION_STACK_SIZE = 16 };

/* Indexed by DWARF's register numbers. */
struct registers {
    uint32_t known; /* a bit for each value */
    uintptr_t values[CFI_REGISTER_COUNT];
};

static inline bool registers_get(const struct registers *registers, uint64_t number,
                                 uintptr_t *value)
{
    if (number >= CFI_REGISTER_COUNT || !(registers->known >> number & 1))
        return false;
    *value = registers->values[number];
    return true;
}

static inline void registers_set(struct registers *registers, unsigned number, uintptr_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

/* The caller fills in the first three members. */
struct evaluator {
    const struct registers *registers;
    bool (*read_word)(void *context, uintptr_t address, uintptr_t *word);
    void *context;

    struct byte_reader reader;
    unsigned depth;
    uintptr_t stack[EXPRESSION_STACK_SIZE];
};

/* Both fail on an unknown register, unreadable memory, or a malformed or endless expression. */
bool evaluate_cfa(struct evaluator *evaluator, const struct cfi *cfi, uintptr_t *cfa);
bool evaluate_register(struct evaluator *evaluator, const struct cfi *cfi, uintptr_t cfa,
                       unsigned number, uintptr_t *value);
