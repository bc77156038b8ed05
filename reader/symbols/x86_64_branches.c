#include <Zydis/Zydis.h>
#include <elf.h>
#include <string.h>

#include "reader/symbols/branches.h"
#include "reader/symbols/x86_64_results.h"

enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, LOAD_ADDRESS = 0x8d, ADD = 0x01 };
enum { IF_SHORT = 7, IF_NEAR = 8 }; /* the upper halves of conditional jumps' opcodes */
enum { IN_REGISTER = 3 };

/* Of the distance that ends at `offset`. */
static uint64_t target_before(struct code_bytes code, size_t offset)
{
    int32_t distance;
    memcpy(&distance, code.bytes + offset - sizeof distance, sizeof distance);
    return code.address + offset + (uint64_t)(int64_t)distance;
}

static struct branch read_call(struct code_bytes code)
{
    const uint8_t *end = code.bytes + code.size;
    struct branch call = {.kind = BRANCH_COMPUTED};
    if (code.size >= 5 && end[-5] == CALL)
        call = (struct branch){BRANCH_DIRECT, .target = target_before(code, code.size)};
    else if (code.size >= 6 && memcmp(end - 6, "\xff\x15", 2) == 0)
        call = (struct branch){BRANCH_BY_SLOT, .target = target_before(code, code.size)};
    return call;
}

static uint64_t read_stub(struct code_bytes code)
{
    if (code.size < 16)
        return 0;
    size_t at = memcmp(code.bytes, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    if (memcmp(code.bytes + at, "\x41\xbb", 2) == 0)                    /* mold's mov to r11d */
        at += 6;
    else if (code.bytes[at] == 0xf2) /* bnd */
        at++;
    return memcmp(code.bytes + at, "\xff\x25", 2) == 0 ? target_before(code, at + 6) : 0;
}

static struct reference read_reference(struct code_bytes code, size_t offset)
{
    const uint8_t *end = code.bytes + offset;
    if (offset >= 6 && end[-6] == LOAD_ADDRESS)
        return (struct reference){target_before(code, offset), false};
    if (offset >= 6 && (end[-5] == JUMP || (end[-6] == 0x0f && end[-5] >> 4 == IF_NEAR)))
        return (struct reference){target_before(code, offset), true};
    if (offset >= 2 && (end[-2] == SHORT_JUMP || end[-2] >> 4 == IF_SHORT))
        return (struct reference){code.address + offset + (uint64_t)(int64_t)(int8_t)end[-1], true};
    return (struct reference){0};
}

enum access { UNTOUCHED, READ_WHOLE, SPENT };

static enum access access_to_result(const ZydisDecodedInstruction *instruction,
                                    const ZydisDecodedOperand *operands)
{
    /* These name the register without wanting its value: to clear it, or to align the stack. */
    bool ignores_value =
        instruction->mnemonic == ZYDIS_MNEMONIC_XOR || instruction->mnemonic == ZYDIS_MNEMONIC_PUSH;
    enum access access = UNTOUCHED;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP)
        return access;
    for (const ZydisDecodedOperand *each = operands; each < operands + instruction->operand_count;
         each++) {
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY && each->mem.base == ZYDIS_REGISTER_RAX &&
            instruction->operand_width == 64)
            return READ_WHOLE;
        if (each->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, each->reg.value) !=
                ZYDIS_REGISTER_RAX)
            continue;
        if (each->reg.value == ZYDIS_REGISTER_RAX && (each->actions & ZYDIS_OPERAND_ACTION_READ) &&
            !ignores_value)
            return READ_WHOLE;
        access = SPENT;
    }
    return access;
}

static bool takes_pointer(struct code_bytes code)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction next;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t at = 0; at < code.size; at += next.length) {
        if (!ZYAN_SUCCESS(
                ZydisDecoderDecodeFull(&decoder, code.bytes + at, code.size - at, &next, operands)))
            break;
        enum access access = access_to_result(&next, operands);
        if (access != UNTOUCHED || next.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return access == READ_WHOLE;
    }
    return false;
}

/* A switch adds an entry of its table to the table's address. One that indexes a table at a fixed
 * place looks just like a call through an array, unless it is marked. */
static bool is_switch(const ZydisDecodedInstruction *jump, bool follows_sum)
{
    return (jump->attributes & ZYDIS_ATTRIB_HAS_NOTRACK) ||
           (jump->raw.modrm.mod == IN_REGISTER && follows_sum);
}

static void find_exits(struct code_bytes function, GArray *exits)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction next;
    int sum = -1; /* the register of a sum that was just made */
    for (size_t at = 0; at < function.size; at += next.length) {
        struct branch jump = {BRANCH_COMPUTED, .address = function.address + at};
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, function.bytes + at,
                                                        function.size - at, &next))) {
            g_array_append_val(exits, jump);
            return;
        }
        uint64_t end = jump.address + next.length;
        int in_rm = next.raw.modrm.rm | next.raw.rex.B << 3;
        bool leaves =
            next.mnemonic == ZYDIS_MNEMONIC_JMP || next.meta.category == ZYDIS_CATEGORY_COND_BR;
        if (next.raw.imm[0].is_relative) {
            jump.kind = BRANCH_DIRECT;
            jump.target = end + (uint64_t)next.raw.imm[0].value.s;
            leaves &= jump.target - function.address >= function.size;
        } else if (next.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
            jump.kind = BRANCH_BY_SLOT;
            jump.target = end + (uint64_t)next.raw.disp.value;
        } else {
            leaves = leaves && !is_switch(&next, sum == in_rm);
        }
        if (leaves)
            g_array_append_val(exits, jump);
        if (next.opcode == ADD && next.mnemonic == ZYDIS_MNEMONIC_ADD &&
            next.raw.modrm.mod == IN_REGISTER)
            sum = in_rm;
        else if (next.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            sum = -1;
    }
}

const struct branch_reader x86_64_branches = {
    .read_call = read_call,
    .takes_pointer = takes_pointer,
    .drops_result = x86_64_drops_result,
    .read_stub = read_stub,
    .find_exits = find_exits,
    .read_reference = read_reference,
    .jump_slot = R_X86_64_JUMP_SLOT,
    .global_data = R_X86_64_GLOB_DAT,
    .relative = R_X86_64_RELATIVE,
    .chosen_at_load = R_X86_64_IRELATIVE,
};
