#include "preload/walker/rule.h"

enum { WORD = sizeof(uintptr_t), OP_DEREF = 0x06, OP_FP_PLUS = 0x70 + PORT_FP };

static const struct rule general_rule = {.kind = RULE_GENERAL};

static bool fits_as_words(int64_t bytes, unsigned bits)
{
    return bytes >= 0 && bytes % WORD == 0 && bytes / WORD < INT64_C(1) << bits;
}

/* Recognises the expressions "FP + offset" and, with `loaded`, "the word at FP + offset". */
static bool is_fp_expression(const struct cfi *cfi, int32_t operand, bool loaded, int64_t *offset)
{
    struct byte_reader reader = cfi_expression(cfi, operand);
    if (bytes_unsigned(&reader, 1) != OP_FP_PLUS)
        return false;
    *offset = bytes_sleb(&reader);
    if (loaded && bytes_unsigned(&reader, 1) != OP_DEREF)
        return false;
    return !reader.failed && !bytes_left(&reader) && *offset == (int32_t)*offset;
}

/* GCC's frame for a function with over-aligned variables and a stack of variable size. */
static struct rule realigned_rule(const struct cfi *cfi, int64_t top)
{
    const struct cfi_row *row = &cfi->row;
    int64_t sp_offset;
    int64_t fp_offset;
    if (!is_fp_expression(cfi, row->cfa_expression, true, &sp_offset) ||
        !fits_as_words(-sp_offset, PORT_RULE_RETURN_BITS) ||
        row->locations[PORT_FP] != CFI_AT_EXPRESSION ||
        !is_fp_expression(cfi, row->operands[PORT_FP], false, &fp_offset) || fp_offset != 0)
        return general_rule;
    return (struct rule){
        .kind = RULE_REALIGNED, .top_words = top / WORD, .return_words = -sp_offset / WORD};
}

static struct rule plain_rule(const struct cfi_row *row, int64_t top)
{
    int64_t to_return = row->cfa_offset - top;
    if ((row->cfa_register != PORT_SP && row->cfa_register != PORT_FP) ||
        !fits_as_words(to_return, PORT_RULE_RETURN_BITS))
        return general_rule;

    struct rule rule = {.kind = row->cfa_register == PORT_SP ? RULE_FROM_SP : RULE_FROM_FP,
                        .top_words = top / WORD,
                        .return_words = to_return / WORD};
    if (row->locations[PORT_FP] == CFI_UNCHANGED)
        return rule;

    int64_t to_fp = -top - row->operands[PORT_FP];
    if (row->locations[PORT_FP] != CFI_AT_OFFSET || to_fp == 0 ||
        !fits_as_words(to_fp, RULE_FP_BITS))
        return general_rule;
    rule.fp_words = to_fp / WORD;
    return rule;
}

struct rule rule_from_row(const struct cfi *cfi)
{
    const struct cfi_row *row = &cfi->row;
    enum cfi_location return_location = row->locations[cfi->fde.return_register];
    int64_t top = -(int64_t)row->operands[cfi->fde.return_register];
    if (cfi->fde.is_signal_frame)
        return (struct rule){.kind = RULE_SIGNAL};
    if (return_location == CFI_UNDEFINED)
        return (struct rule){.kind = RULE_OUTERMOST};
    if (return_location != CFI_AT_OFFSET || top == 0 || !fits_as_words(top, RULE_TOP_BITS) ||
        row->locations[PORT_SP] != CFI_UNCHANGED)
        return general_rule;
    return row->cfa_is_expression ? realigned_rule(cfi, top) : plain_rule(row, top);
}
