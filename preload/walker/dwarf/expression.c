#include "preload/walker/dwarf/expression.h"

enum {
    OP_ADDR = 0x03,
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* then signed and unsigned in turn, of 1, 2, 4 and 8 bytes */
    OP_CONST8S = 0x0f,
    OP_CONSTU,
    OP_CONSTS,
    OP_DUP,
    OP_DROP,
    OP_OVER,
    OP_PICK,
    OP_SWAP,
    OP_ROT,
    OP_ABS = 0x19,
    OP_AND,
    OP_DIV,
    OP_MINUS,
    OP_MOD,
    OP_MUL,
    OP_NEG,
    OP_NOT,
    OP_OR,
    OP_PLUS,
    OP_PLUS_UCONST,
    OP_SHL,
    OP_SHR,
    OP_SHRA,
    OP_XOR,
    OP_BRA,
    OP_EQ,
    OP_GE,
    OP_GT,
    OP_LE,
    OP_LT,
    OP_NE,
    OP_SKIP,
    OP_LIT0,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

enum { MAX_OPERATIONS = 256, WORD = sizeof(uintptr_t), WORD_BITS = 8 * WORD };

static uintptr_t fail(struct evaluator *evaluator)
{
    bytes_fail(&evaluator->reader);
    return 0;
}

static void push(struct evaluator *evaluator, uintptr_t value)
{
    if (evaluator->depth == EXPRESSION_STACK_SIZE)
        fail(evaluator);
    else
        evaluator->stack[evaluator->depth++] = value;
}

static uintptr_t pop(struct evaluator *evaluator)
{
    return evaluator->depth > 0 ? evaluator->stack[--evaluator->depth] : fail(evaluator);
}

static uintptr_t peek(struct evaluator *evaluator, uint64_t below_top)
{
    return below_top < evaluator->depth ? evaluator->stack[evaluator->depth - 1 - below_top]
                                        : fail(evaluator);
}

/* Moves the top entry below the `count` entries under it. */
static void sink_top(struct evaluator *evaluator, unsigned count)
{
    if (count >= evaluator->depth) {
        fail(evaluator);
        return;
    }
    uintptr_t *entry = &evaluator->stack[evaluator->depth - 1];
    uintptr_t top = *entry;
    for (; count > 0; count--, entry--)
        entry[0] = entry[-1];
    *entry = top;
}

static uintptr_t register_plus_offset(struct evaluator *evaluator, uint64_t number)
{
    uintptr_t value;
    if (!registers_get(evaluator->registers, number, &value))
        return fail(evaluator);
    return value + (uintptr_t)bytes_sleb(&evaluator->reader);
}

/* The bytes must lie within one aligned word. */
static uintptr_t load(struct evaluator *evaluator, uintptr_t address, uint64_t size)
{
    uintptr_t skipped = address % WORD;
    uintptr_t word;
    if (evaluator->reader.failed || size == 0 || size > WORD - skipped ||
        !evaluator->read_word(evaluator->context, address - skipped, &word))
        return fail(evaluator);
    return (word >> 8 * skipped) & (UINTPTR_MAX >> (WORD_BITS - 8 * size));
}

static uintptr_t read_constant(struct byte_reader *reader, unsigned opcode)
{
    unsigned size = 1U << (opcode - OP_CONST1U) / 2;
    return opcode & 1 ? (uintptr_t)bytes_signed(reader, size) : bytes_unsigned(reader, size);
}

static void jump_if(struct evaluator *evaluator, struct byte_range program, bool taken)
{
    uintptr_t distance = (uintptr_t)bytes_signed(&evaluator->reader, 2);
    if (taken && !evaluator->reader.failed)
        evaluator->reader = bytes_at(program, evaluator->reader.at + distance);
}

static uintptr_t combine_top_two(struct evaluator *evaluator, unsigned opcode)
{
    uintptr_t right = pop(evaluator);
    uintptr_t left = pop(evaluator);
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_DIV:
        if (right == UINTPTR_MAX) /* dividing the smallest number by -1 would trap */
            return -left;
        return right ? (uintptr_t)((intptr_t)left / (intptr_t)right) : fail(evaluator);
    case OP_MOD:
        return right ? left % right : fail(evaluator);
    case OP_SHL:
        return right < WORD_BITS ? left << right : 0;
    case OP_SHR:
        return right < WORD_BITS ? left >> right : 0;
    case OP_SHRA:
        return (uintptr_t)((intptr_t)left >> (right < WORD_BITS ? right : WORD_BITS - 1));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (intptr_t)left >= (intptr_t)right;
    case OP_GT:
        return (intptr_t)left > (intptr_t)right;
    case OP_LE:
        return (intptr_t)left <= (intptr_t)right;
    case OP_LT:
        return (intptr_t)left < (intptr_t)right;
    default:
        return fail(evaluator);
    }
}

/* The operations that end by pushing one value. */
static uintptr_t compute(struct evaluator *evaluator, unsigned opcode)
{
    struct byte_reader *reader = &evaluator->reader;
    switch (opcode) {
    case OP_LIT0 ... OP_LIT31:
        return opcode - OP_LIT0;
    case OP_CONST1U ... OP_CONST8S:
        return read_constant(reader, opcode);
    case OP_ADDR:
        return bytes_unsigned(reader, WORD);
    case OP_CONSTU:
        return bytes_uleb(reader);
    case OP_CONSTS:
        return (uintptr_t)bytes_sleb(reader);
    case OP_BREG0 ... OP_BREG31:
        return register_plus_offset(evaluator, opcode - OP_BREG0);
    case OP_BREGX:
        return register_plus_offset(evaluator, bytes_uleb(reader));
    case OP_DUP:
        return peek(evaluator, 0);
    case OP_OVER:
        return peek(evaluator, 1);
    case OP_PICK:
        return peek(evaluator, bytes_unsigned(reader, 1));
    case OP_DEREF:
        return load(evaluator, pop(evaluator), WORD);
    case OP_DEREF_SIZE: {
        uint64_t size = bytes_unsigned(reader, 1);
        return load(evaluator, pop(evaluator), size);
    }
    case OP_ABS: {
        uintptr_t value = pop(evaluator);
        return (intptr_t)value < 0 ? -value : value;
    }
    case OP_NEG:
        return -pop(evaluator);
    case OP_NOT:
        return ~pop(evaluator);
    case OP_PLUS_UCONST:
        return pop(evaluator) + bytes_uleb(reader);
    default:
        return combine_top_two(evaluator, opcode);
    }
}

static void run_operation(struct evaluator *evaluator, struct byte_range program)
{
    unsigned opcode = bytes_unsigned(&evaluator->reader, 1);
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_DROP:
        pop(evaluator);
        break;
    case OP_SWAP:
        sink_top(evaluator, 1);
        break;
    case OP_ROT:
        sink_top(evaluator, 2);
        break;
    case OP_SKIP:
        jump_if(evaluator, program, true);
        break;
    case OP_BRA:
        jump_if(evaluator, program, pop(evaluator) != 0);
        break;
    default:
        push(evaluator, compute(evaluator, opcode));
    }
}

/* `cfa`, if given, is on the stack at the start. */
static bool evaluate(struct evaluator *evaluator, const struct cfi *cfi, int32_t operand,
                     const uintptr_t *cfa, uintptr_t *result)
{
    evaluator->reader = cfi_expression(cfi, operand);
    evaluator->depth = 0;
    if (cfa)
        push(evaluator, *cfa);
    struct byte_range program = {evaluator->reader.at, evaluator->reader.end};
    for (unsigned count = 0; bytes_left(&evaluator->reader); count++) {
        if (count == MAX_OPERATIONS)
            return false;
        run_operation(evaluator, program);
    }
    *result = pop(evaluator);
    return !evaluator->reader.failed;
}

bool evaluate_cfa(struct evaluator *evaluator, const struct cfi *cfi, uintptr_t *cfa)
{
    if (cfi->row.cfa_is_expression)
        return evaluate(evaluator, cfi, cfi->row.cfa_expression, NULL, cfa);
    if (!registers_get(evaluator->registers, cfi->row.cfa_register, cfa))
        return false;
    *cfa += (uintptr_t)cfi->row.cfa_offset;
    return true;
}

bool evaluate_register(struct evaluator *evaluator, const struct cfi *cfi, uintptr_t cfa,
                       unsigned number, uintptr_t *value)
{
    int32_t operand = cfi->row.operands[number];
    switch (cfi->row.locations[number]) {
    case CFI_UNCHANGED:
        return registers_get(evaluator->registers, number, value);
    case CFI_IN_REGISTER:
        return registers_get(evaluator->registers, (uint64_t)operand, value);
    case CFI_AT_OFFSET:
        return evaluator->read_word(evaluator->context, cfa + (uintptr_t)operand, value);
    case CFI_IS_OFFSET:
        *value = cfa + (uintptr_t)operand;
        return true;
    case CFI_AT_EXPRESSION:
        return evaluate(evaluator, cfi, operand, &cfa, value) &&
               evaluator->read_word(evaluator->context, *value, value);
    case CFI_IS_EXPRESSION:
        return evaluate(evaluator, cfi, operand, &cfa, value);
    default:
        return false;
    }
}
