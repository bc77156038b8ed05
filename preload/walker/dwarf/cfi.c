#include "preload/walker/dwarf/cfi.h"

enum {
    OP_NOP = 0x00,
    OP_SET_LOC,
    OP_ADVANCE_LOC1,
    OP_ADVANCE_LOC2,
    OP_ADVANCE_LOC4,
    OP_OFFSET_EXTENDED,
    OP_RESTORE_EXTENDED,
    OP_UNDEFINED,
    OP_SAME_VALUE,
    OP_REGISTER,
    OP_REMEMBER_STATE,
    OP_RESTORE_STATE,
    OP_DEF_CFA,
    OP_DEF_CFA_REGISTER,
    OP_DEF_CFA_OFFSET,
    OP_DEF_CFA_EXPRESSION,
    OP_EXPRESSION,
    OP_OFFSET_EXTENDED_SF,
    OP_DEF_CFA_SF,
    OP_DEF_CFA_OFFSET_SF,
    OP_VAL_OFFSET,
    OP_VAL_OFFSET_SF,
    OP_VAL_EXPRESSION,
    OP_NEGATE_RA_STATE_WITH_PC = 0x2c,
    OP_NEGATE_RA_STATE,
    OP_ARGS_SIZE,
    OP_NEGATIVE_OFFSET_EXTENDED,

    /* These three carry an operand in their low bits. */
    OP_ADVANCE_LOC = 0x40,
    OP_OFFSET = 0x80,
    OP_RESTORE = 0xc0,
    INLINE_OPERAND_MASK = 0x3f,
};

enum { NO_REGISTER = UINT8_MAX };

static int32_t narrow(struct cfi *cfi, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        bytes_fail(&cfi->reader);
    return (int32_t)value;
}

static uint64_t unsigned_offset(struct cfi *cfi)
{
    return bytes_uleb(&cfi->reader) * (uint64_t)cfi->fde.data_factor;
}

static uint64_t signed_offset(struct cfi *cfi)
{
    return (uint64_t)bytes_sleb(&cfi->reader) * (uint64_t)cfi->fde.data_factor;
}

/* An expression is named by its distance from the function's program. */
static uint64_t skip_expression(struct cfi *cfi)
{
    uint64_t distance = cfi->reader.at - cfi->fde.program.at;
    bytes_take(&cfi->reader, bytes_uleb(&cfi->reader));
    return distance;
}

struct byte_reader cfi_expression(const struct cfi *cfi, int32_t operand)
{
    uintptr_t at = cfi->fde.program.at + (uintptr_t)operand;
    const struct byte_reader *program = &cfi->fde.program;
    if (at < program->at || at >= program->end)
        program = &cfi->fde.common_program;
    struct byte_reader reader = bytes_at((struct byte_range){program->at, program->end}, at);
    return bytes_take(&reader, bytes_uleb(&reader));
}

static void set_location(struct cfi *cfi, uint64_t number, enum cfi_location location,
                         uint64_t operand)
{
    if (number >= CFI_REGISTER_COUNT)
        return;
    cfi->row.locations[number] = location;
    cfi->row.operands[number] = narrow(cfi, operand);
}

static void restore_location(struct cfi *cfi, uint64_t number)
{
    if (number < CFI_REGISTER_COUNT)
        set_location(cfi, number, cfi->initial.locations[number],
                     (uint64_t)cfi->initial.operands[number]);
}

static void read_cfa_register(struct cfi *cfi)
{
    uint64_t number = bytes_uleb(&cfi->reader);
    cfi->row.cfa_register = number < CFI_REGISTER_COUNT ? number : NO_REGISTER;
    cfi->row.cfa_is_expression = false;
}

static void remember_row(struct cfi *cfi)
{
    if (cfi->remembered_count == CFI_MAX_REMEMBERED_ROWS)
        bytes_fail(&cfi->reader);
    else
        cfi->remembered[cfi->remembered_count++] = cfi->row;
}

static void restore_row(struct cfi *cfi)
{
    if (cfi->remembered_count == 0)
        bytes_fail(&cfi->reader);
    else
        cfi->row = cfi->remembered[--cfi->remembered_count];
}

/* The instructions whose first operand is the register that they describe. */
static void run_register_instruction(struct cfi *cfi, unsigned opcode)
{
    uint64_t number = bytes_uleb(&cfi->reader);
    switch (opcode) {
    case OP_OFFSET_EXTENDED:
        set_location(cfi, number, CFI_AT_OFFSET, unsigned_offset(cfi));
        break;
    case OP_OFFSET_EXTENDED_SF:
        set_location(cfi, number, CFI_AT_OFFSET, signed_offset(cfi));
        break;
    case OP_NEGATIVE_OFFSET_EXTENDED:
        set_location(cfi, number, CFI_AT_OFFSET, -unsigned_offset(cfi));
        break;
    case OP_VAL_OFFSET:
        set_location(cfi, number, CFI_IS_OFFSET, unsigned_offset(cfi));
        break;
    case OP_VAL_OFFSET_SF:
        set_location(cfi, number, CFI_IS_OFFSET, signed_offset(cfi));
        break;
    case OP_RESTORE_EXTENDED:
        restore_location(cfi, number);
        break;
    case OP_UNDEFINED:
        set_location(cfi, number, CFI_UNDEFINED, 0);
        break;
    case OP_SAME_VALUE:
        set_location(cfi, number, CFI_UNCHANGED, 0);
        break;
    case OP_REGISTER:
        set_location(cfi, number, CFI_IN_REGISTER, bytes_uleb(&cfi->reader));
        break;
    case OP_EXPRESSION:
        set_location(cfi, number, CFI_AT_EXPRESSION, skip_expression(cfi));
        break;
    case OP_VAL_EXPRESSION:
        set_location(cfi, number, CFI_IS_EXPRESSION, skip_expression(cfi));
        break;
    default:
        bytes_fail(&cfi->reader);
    }
}

static void run_plain_instruction(struct cfi *cfi, unsigned opcode)
{
    struct byte_reader *reader = &cfi->reader;
    switch (opcode) {
    case OP_NOP:
    case OP_NEGATE_RA_STATE: /* signatures are stripped from every return address anyway */
    case OP_NEGATE_RA_STATE_WITH_PC:
        break;
    case OP_ARGS_SIZE:
        bytes_uleb(reader);
        break;
    case OP_SET_LOC:
        cfi->address = bytes_pointer(reader, cfi->fde.pointer_encoding);
        break;
    case OP_ADVANCE_LOC1:
    case OP_ADVANCE_LOC2:
    case OP_ADVANCE_LOC4:
        cfi->address +=
            bytes_unsigned(reader, 1U << (opcode - OP_ADVANCE_LOC1)) * cfi->fde.code_factor;
        break;
    case OP_REMEMBER_STATE:
        remember_row(cfi);
        break;
    case OP_RESTORE_STATE:
        restore_row(cfi);
        break;
    case OP_DEF_CFA:
        read_cfa_register(cfi);
        cfi->row.cfa_offset = narrow(cfi, bytes_uleb(reader));
        break;
    case OP_DEF_CFA_SF:
        read_cfa_register(cfi);
        cfi->row.cfa_offset = narrow(cfi, signed_offset(cfi));
        break;
    case OP_DEF_CFA_REGISTER:
        read_cfa_register(cfi);
        break;
    case OP_DEF_CFA_OFFSET:
        cfi->row.cfa_offset = narrow(cfi, bytes_uleb(reader));
        break;
    case OP_DEF_CFA_OFFSET_SF:
        cfi->row.cfa_offset = narrow(cfi, signed_offset(cfi));
        break;
    case OP_DEF_CFA_EXPRESSION:
        cfi->row.cfa_is_expression = true;
        cfi->row.cfa_expression = narrow(cfi, skip_expression(cfi));
        break;
    default:
        run_register_instruction(cfi, opcode);
    }
}

static bool run_program(struct cfi *cfi, const struct byte_reader *program, uintptr_t pc)
{
    cfi->reader = *program;
    while (bytes_left(&cfi->reader) && cfi->address <= pc) {
        unsigned opcode = bytes_unsigned(&cfi->reader, 1);
        unsigned operand = opcode & INLINE_OPERAND_MASK;
        switch (opcode - operand) {
        case OP_ADVANCE_LOC:
            cfi->address += operand * cfi->fde.code_factor;
            break;
        case OP_OFFSET:
            set_location(cfi, operand, CFI_AT_OFFSET, unsigned_offset(cfi));
            break;
        case OP_RESTORE:
            restore_location(cfi, operand);
            break;
        default:
            run_plain_instruction(cfi, opcode);
        }
    }
    return !cfi->reader.failed;
}

bool cfi_find_row(struct cfi *cfi, uintptr_t pc)
{
    const struct fde *fde = &cfi->fde;
    if (pc < fde->code.start || pc >= fde->code.end || fde->return_register >= CFI_REGISTER_COUNT)
        return false;

    cfi->row = (struct cfi_row){.cfa_register = NO_REGISTER};
    cfi->initial = cfi->row;
    cfi->address = fde->code.start;
    cfi->remembered_count = 0;
    if (!run_program(cfi, &fde->common_program, pc))
        return false;
    cfi->initial = cfi->row;
    return run_program(cfi, &fde->program, pc) &&
           (cfi->row.cfa_is_expression || cfi->row.cfa_register != NO_REGISTER);
}
