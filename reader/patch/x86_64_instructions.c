#include <Zydis/Zydis.h>
#include <string.h>

#include "reader/base/containers.h"
#include "reader/patch/instructions.h"
#include "ringbuf/format/patches.h"

enum {
    NEAR_JUMP_SIZE = 5,
    NEAR_BRANCH_SIZE = 6,
    PUSH_SIZE = 15, /* of put_return_address() */
    MODRM_OPERATION = 7 << 3,
    MODRM_JUMP = 4 << 3,
    MODRM_HAS_SIB = 4,
};

struct instruction {
    ZydisDecodedInstruction decoded;
    size_t offset, end;
    size_t new_offset;
};

static bool decode(const struct code *code, size_t offset, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    *instruction = (struct instruction){.offset = offset};
    if (offset >= code->available ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
            &decoder, NULL, code->bytes + offset, code->available - offset, &instruction->decoded)))
        return false;
    instruction->end = offset + instruction->decoded.length;
    return true;
}

static bool is_direct_branch(const struct instruction *instruction)
{
    return instruction->decoded.raw.imm[0].is_relative;
}

/* From the function's start. */
static uint64_t target_of(const struct instruction *branch)
{
    return branch->end + (uint64_t)branch->decoded.raw.imm[0].value.s;
}

static bool is_call(const struct instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
}

static bool is_jump(const struct instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
}

static GArray *decode_all(const struct code *code, GError **error)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct instruction));
    struct instruction next = {0};
    while (next.end < MAX(code->size, PATCH_JUMP_SIZE)) {
        bool is_after = next.end >= code->size;
        bool is_known = decode(code, next.end, &next);
        if (is_after && !(is_known && (next.decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
                                       next.decoded.mnemonic == ZYDIS_MNEMONIC_INT3))) {
            fail(error, "it is shorter than a jump; build it with -falign-functions");
            return NULL;
        }
        if (!is_known) {
            fail(error, "it has an unknown instruction at offset %zu", next.offset);
            return NULL;
        }
        g_array_append_val(all, next);
    }
    return g_steal_pointer(&all);
}

/* Those under the jump, and as many more as it takes for no other to branch among them. A branch to
 * the very start is a call like any other. */
static guint count_displaced(const GArray *all)
{
    const struct instruction *each = (const void *)all->data;
    guint count = 1;
    while (each[count - 1].end < PATCH_JUMP_SIZE)
        count++;
    for (guint i = count; i < all->len; i++) {
        if (is_direct_branch(&each[i]) && target_of(&each[i]) - 1 < each[count - 1].end - 1)
            count = i + 1;
    }
    return count;
}

/* By a table of jumps, or from a part of it that the compiler has set aside as cold. */
static bool may_be_entered_anywhere(const GArray *all, size_t size)
{
    FOR_EACH (const struct instruction, each, all)
        if (is_direct_branch(each)
                ? !is_call(each) && !is_jump(each) && target_of(each) >= size
                : is_jump(each) && !(each->decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
            return true;
    return false;
}

static const char *why_not_movable(const struct instruction *instruction, bool is_last)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_INT3 && instruction->offset == 0)
        return "a debugger or a probe has a breakpoint in it";
    /* A thread could come back to bytes that are no longer there. */
    if (decoded->mnemonic == ZYDIS_MNEMONIC_SYSCALL || (is_call(instruction) && !is_last))
        return "it makes a call within its first bytes, or in a loop that begins there";
    bool is_plain_branch = is_call(instruction) || is_jump(instruction) ||
                           (decoded->meta.category == ZYDIS_CATEGORY_COND_BR &&
                            (decoded->opcode >> 4 == 7 || decoded->opcode >> 4 == 8));
    bool may_use_stack = is_call(instruction) && decoded->raw.modrm.rm == MODRM_HAS_SIB;
    if (is_direct_branch(instruction) ? !is_plain_branch : may_use_stack)
        return "it begins with a branch that cannot be moved";
    return NULL;
}

static size_t new_size_of(const struct instruction *instruction)
{
    size_t pushed = is_call(instruction) ? PUSH_SIZE : 0;
    if (!is_direct_branch(instruction))
        return pushed + instruction->decoded.length;
    return pushed + (pushed || is_jump(instruction) ? NEAR_JUMP_SIZE : NEAR_BRANCH_SIZE);
}

struct writer {
    uint8_t *bytes;
    uint64_t address;
    size_t used;
    bool is_out_of_reach;
};

static void put(struct writer *writer, const void *bytes, size_t size)
{
    memcpy(writer->bytes + writer->used, bytes, size);
    writer->used += size;
}

/* Stores the way from the end of what has been written to `target`. */
static void set_distance(struct writer *writer, size_t offset, uint64_t target)
{
    int64_t distance = (int64_t)(target - (writer->address + writer->used));
    int32_t narrow = (int32_t)distance;
    writer->is_out_of_reach |= narrow != distance;
    memcpy(writer->bytes + offset, &narrow, sizeof narrow);
}

static void put_relative(struct writer *writer, const void *opcode, size_t size, uint64_t target)
{
    put(writer, opcode, size);
    writer->used += sizeof(int32_t);
    set_distance(writer, writer->used - sizeof(int32_t), target);
}

/* A call becomes this and a jump, so that the callee returns to code that can be unwound. */
static void put_return_address(struct writer *writer, uint64_t address)
{
    /* push %rax; push %rax; lea ADDRESS(%rip), %rax; mov %rax, 8(%rsp); pop %rax */
    put_relative(writer, "\x50\x50\x48\x8d\x05", 5, address);
    put(writer, "\x48\x89\x44\x24\x08\x58", 6);
}

static void put_instruction(struct writer *writer, const struct code *code,
                            const struct instruction *instruction, uint64_t target)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    uint64_t old_end = code->address + instruction->end;
    if (is_call(instruction))
        put_return_address(writer, old_end);
    if (is_direct_branch(instruction)) {
        if (is_call(instruction) || is_jump(instruction))
            put_relative(writer, &(uint8_t){PATCH_JUMP_OPCODE}, 1, target);
        else
            put_relative(writer, (uint8_t[]){0x0f, 0x80 | (decoded->opcode & 0xf)}, 2, target);
        return;
    }
    size_t start = writer->used;
    put(writer, code->bytes + instruction->offset, decoded->length);
    if (is_call(instruction)) {
        uint8_t *modrm = writer->bytes + start + decoded->raw.modrm.offset;
        *modrm = (*modrm & ~MODRM_OPERATION) | MODRM_JUMP;
    }
    if (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        set_distance(writer, start + decoded->raw.disp.offset,
                     old_end + (uint64_t)decoded->raw.disp.value);
}

/* 0 for the middle of a displaced instruction. */
static uint64_t new_target_of(const struct instruction *branch, const struct instruction *displaced,
                              guint count, const struct code *code, uint64_t address)
{
    uint64_t target = target_of(branch);
    if (target >= displaced[count - 1].end)
        return code->address + target;
    for (guint i = 0; i < count; i++)
        if (displaced[i].offset == target)
            return address + displaced[i].new_offset;
    return 0;
}

bool instructions_relocate(const struct code *function, uint8_t *trampoline, size_t capacity,
                           uint64_t address, GArray *moves, GError **error)
{
    g_autoptr(GArray) all = decode_all(function, error);
    if (!all)
        return false;
    struct instruction *displaced = (void *)all->data;
    guint count = count_displaced(all);
    size_t size = 0;
    for (guint i = 0; i < count; i++) {
        const char *reason = why_not_movable(&displaced[i], i == count - 1);
        if (reason)
            return fail(error, "%s", reason);
        displaced[i].new_offset = size;
        size += new_size_of(&displaced[i]);
    }
    bool has_loop = displaced[count - 1].offset >= PATCH_JUMP_SIZE;
    if (size + NEAR_JUMP_SIZE > capacity ||
        (has_loop && may_be_entered_anywhere(all, function->size)))
        return fail(error, "a long loop begins within its first bytes");

    struct writer writer = {.bytes = trampoline, .address = address};
    for (guint i = 0; i < count; i++) {
        const struct instruction *each = &displaced[i];
        uint64_t target =
            is_direct_branch(each) ? new_target_of(each, displaced, count, function, address) : 0;
        if (is_direct_branch(each) && !target)
            return fail(error, "it branches into the middle of an instruction");
        g_assert(writer.used == each->new_offset);
        put_instruction(&writer, function, each, target);
        struct move move = {function->address + each->offset, address + each->new_offset};
        /* Padding is never run. */
        if (i > 0 && each->offset < function->size)
            g_array_append_val(moves, move);
    }
    put_relative(&writer, &(uint8_t){PATCH_JUMP_OPCODE}, 1,
                 function->address + displaced[count - 1].end);
    return !writer.is_out_of_reach || fail(error, "there is no free address near enough");
}

void instructions_find_exits(const struct code *function, GArray *targets)
{
    struct instruction next = {0};
    while (next.end < function->size && decode(function, next.end, &next)) {
        uint64_t target = function->address + target_of(&next);
        if (is_direct_branch(&next) && !is_call(&next) && target_of(&next) >= function->size)
            g_array_append_val(targets, target);
    }
}
