/* Each way through the function is tried. One that gets too hard to follow counts as handing the
 * pointer on, so a drop is only reported where it was seen. */
#include "reader/symbols/x86_64_results.h"

#include <Zydis/Zydis.h>

enum { MOST_STEPS = 512, MOST_PLACES = 64, REGISTER_COUNT = 16 };

/* Sets of places: a bit for each register, and then for each variable that has been met. */
enum {
    RAX = 1 << 0,
    ARGUMENTS = 0x03c6, /* rdi, rsi, rdx, rcx, r8 and r9 */
};

struct path {
    uint64_t address;
    uint64_t copies;  /* the places that have the pointer itself */
    uint64_t derived; /* those, and the ones whose values may come from it */
    bool is_compared; /* the flags say whether it is null, or whatever else means failure */
};

struct search {
    struct code_bytes function;
    const struct callees *callees;
    uint64_t variables[MOST_PLACES - REGISTER_COUNT];
    unsigned variable_count;
    GArray *paths; /* struct path: every step that has been found */
};

struct instruction {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t end;
};

static uint64_t place_of_register(ZydisRegister part)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? UINT64_C(1) << (whole - ZYDIS_REGISTER_RAX)
               : 0;
}

/* 0 for any other register, and for memory that is reached through a pointer. */
static uint64_t place_of(struct search *search, const struct instruction *at,
                         const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return place_of_register(operand->reg.value);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index)
        return 0;
    ZydisRegister base = operand->mem.base;
    uint64_t key = (uint64_t)operand->mem.disp.value;
    if (base == ZYDIS_REGISTER_RIP)
        key += at->end;
    else if (base != ZYDIS_REGISTER_RSP && (base != ZYDIS_REGISTER_RBP || (int64_t)key >= 0))
        return 0;
    unsigned i = 0;
    while (i < search->variable_count && search->variables[i] != key)
        i++;
    if (i == G_N_ELEMENTS(search->variables))
        return 0;
    search->variables[i] = key;
    search->variable_count = MAX(search->variable_count, i + 1);
    return UINT64_C(1) << (REGISTER_COUNT + i);
}

static uint64_t registers_in_address(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY
               ? place_of_register(operand->mem.base) | place_of_register(operand->mem.index)
               : 0;
}

static uint64_t places_read(struct search *search, const struct instruction *at)
{
    const ZydisDecodedOperand *operands = at->operands;
    uint64_t read = 0;
    for (unsigned i = 0; i < at->is.operand_count_visible; i++)
        if (operands[i].actions != ZYDIS_OPERAND_ACTION_WRITE &&
            operands[i].actions != ZYDIS_OPERAND_ACTION_CONDWRITE)
            read |= place_of(search, at, &operands[i]) | registers_in_address(&operands[i]);
    bool clears = at->is.mnemonic == ZYDIS_MNEMONIC_XOR &&
                  place_of(search, at, &operands[0]) == place_of(search, at, &operands[1]);
    return clears ? 0 : read;
}

/* False if the pointer goes where it cannot be followed. */
static bool move_values(struct search *search, const struct instruction *at, struct path *path)
{
    bool is_move =
        at->is.mnemonic == ZYDIS_MNEMONIC_MOV || at->is.meta.category == ZYDIS_CATEGORY_CMOV;
    bool is_copy = is_move && place_of(search, at, &at->operands[1]) & path->copies;
    bool is_derived = places_read(search, at) & path->derived;
    for (const ZydisDecodedOperand *to = at->operands; to < at->operands + at->is.operand_count;
         to++) {
        if (!(to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->reg.value == ZYDIS_REGISTER_RFLAGS) {
            path->is_compared =
                (at->is.mnemonic == ZYDIS_MNEMONIC_TEST || at->is.mnemonic == ZYDIS_MNEMONIC_CMP) &&
                place_of(search, at, &at->operands[0]) & path->copies;
            continue;
        }
        uint64_t place = place_of(search, at, to);
        bool has_pointer = is_derived && to->size >= 64;
        if (!place && has_pointer && !(registers_in_address(to) & path->derived))
            return false;
        path->derived = has_pointer ? path->derived | place : path->derived & ~place;
        path->copies = has_pointer && is_copy ? path->copies | place : path->copies & ~place;
    }
    return true;
}

/* False if the callee may free the block, or never returns. */
static bool pass_call(const struct search *search, const struct instruction *at, struct path *path)
{
    enum callee_kind kind = search->callees->kind_before(search->callees->state, at->end);
    bool gets_pointer = path->derived & ARGUMENTS;
    /* GCC relies on any register that it knows a callee to leave alone. */
    path->copies &= ~(uint64_t)RAX;
    path->derived |= gets_pointer ? RAX : 0;
    path->is_compared = false;
    return kind == CALLEE_PLAIN || (kind == CALLEE_MAY_FREE && !gets_pointer);
}

static void go_to(struct search *search, struct path path, uint64_t address)
{
    path.address = address;
    if (address - search->function.address >= search->function.size)
        return;
    for (guint i = 0; i < search->paths->len; i++) {
        const struct path *seen = &g_array_index(search->paths, struct path, i);
        if (seen->address == address && seen->derived == path.derived &&
            seen->copies == path.copies)
            return;
    }
    g_array_append_val(search->paths, path);
}

/* Returns whether the function returns here without the pointer. */
static bool take_step(struct search *search, const struct instruction *at, struct path path)
{
    ZydisMnemonic name = at->is.mnemonic;
    /* Where the call has failed there is nothing to drop. */
    bool can_act = !path.is_compared || (name != ZYDIS_MNEMONIC_JZ && name != ZYDIS_MNEMONIC_CMOVZ);
    bool can_pass =
        !path.is_compared || (name != ZYDIS_MNEMONIC_JNZ && name != ZYDIS_MNEMONIC_CMOVNZ);
    ZydisInstructionCategory category = at->is.meta.category;
    if (category == ZYDIS_CATEGORY_RET)
        return !(path.derived & RAX);
    if (category == ZYDIS_CATEGORY_SETCC && path.is_compared)
        return false; /* the later test of that value would not be known for one of failure */
    if (can_pass && (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_CMOV))
        go_to(search, path, at->end);
    if (!can_act || category == ZYDIS_CATEGORY_INTERRUPT || name == ZYDIS_MNEMONIC_UD2)
        return false;
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) {
        if (at->is.raw.imm[0].is_relative)
            go_to(search, path, at->end + (uint64_t)at->is.raw.imm[0].value.s);
    } else if (category == ZYDIS_CATEGORY_CALL ? pass_call(search, at, &path)
                                               : move_values(search, at, &path)) {
        go_to(search, path, at->end);
    }
    return false;
}

bool x86_64_drops_result(struct code_bytes function, uint64_t return_address,
                         const struct callees *callees)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    g_autoptr(GArray) paths = g_array_new(false, false, sizeof(struct path));
    struct search search = {function, callees, .paths = paths};
    go_to(&search, (struct path){.copies = RAX, .derived = RAX}, return_address);
    for (guint i = 0; i < MIN(paths->len, MOST_STEPS); i++) {
        struct path path = g_array_index(paths, struct path, i);
        size_t offset = path.address - function.address;
        struct instruction next;
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, function.bytes + offset,
                                                 function.size - offset, &next.is, next.operands)))
            continue;
        next.end = path.address + next.is.length;
        if (take_step(&search, &next, path))
            return true;
    }
    return false;
}
