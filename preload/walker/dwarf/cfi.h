/* Runs a function's call frame instructions, to learn where its caller's registers are. */
#pragma once

#include "preload/walker/dwarf/eh_frame.h"

/* Rules for registers with higher numbers (vector registers) are dropped. */
enum { CFI_REGISTER_COUNT = 32, CFI_MAX_REMEMBERED_ROWS = 4 };

/* The CFA (canonical frame address) is the caller's stack pointer. */
enum cfi_location {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     /* saved at CFA + operand */
    CFI_IS_OFFSET,     /* equal to CFA + operand */
    CFI_IN_REGISTER,   /* held in register number `operand` */
    CFI_AT_EXPRESSION, /* saved at the address that cfi_expression(operand) computes */
    CFI_IS_EXPRESSION, /* equal to what cfi_expression(operand) computes */
};

struct cfi_row {
    bool cfa_is_expression;
    uint8_t cfa_register;
    int32_t cfa_offset, cfa_expression;
    uint8_t locations[CFI_REGISTER_COUNT];
    int32_t operands[CFI_REGISTER_COUNT];
};

/* Too large for the stack of a hook. */
struct cfi {
    struct fde fde;
    struct cfi_row row;

    struct byte_reader reader;
    uintptr_t address;
    unsigned remembered_count;
    struct cfi_row initial, remembered[CFI_MAX_REMEMBERED_ROWS];
};

/* Sets `cfi->row` to the rules of `cfi->fde` at `pc`. False if the record does not cover `pc` or
 * is malformed. On success the CFA's register and the return register are valid numbers. */
bool cfi_find_row(struct cfi *cfi, uintptr_t pc);

/* The bytes of an expression that the row refers to. */
struct byte_reader cfi_expression(const struct cfi *cfi, int32_t operand);
