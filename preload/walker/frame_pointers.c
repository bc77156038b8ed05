#include "preload/walker/frame_pointers.h"

enum { WORD = sizeof(uintptr_t), CALL_OPCODE = 0xe8, CALL_SIZE = 5, LARGEST_FRAME = 1 << 20 };

static bool is_just_above(uintptr_t address, uintptr_t sp)
{
    return address - sp < LARGEST_FRAME;
}

/* `pc` is in code that has unwind data, so its page is mapped. */
static bool follows_call_of_module(uintptr_t pc)
{
    if (pc % SMALLEST_PAGE < CALL_SIZE || *(const uint8_t *)(pc - CALL_SIZE) != CALL_OPCODE)
        return false;
    int32_t distance;
    __builtin_memcpy(&distance, (const void *)(pc - sizeof distance), sizeof distance);
    return unwinder_is_in_module(pc + (uintptr_t)(intptr_t)distance + 1);
}

/* Nobody vouches for generated code. If it keeps no frame pointer, the register holds anything, or
 * still that of some outer function. */
static bool is_plausible_caller(const struct walk_origin *frame, struct unwinder *unwinder,
                                const struct walk_origin *caller)
{
    if (sites_find(caller->pc).bits == 0 && !stack_memory_probe(unwinder->memory, caller->pc))
        return false;
    if (!unwinder_is_in_module(caller->pc))
        return is_just_above(caller->fp, caller->sp) && !is_just_above(caller->pc, frame->sp);
    struct rule rule = sites_get(unwinder, caller->pc).rule;
    if (rule.kind == RULE_NO_UNWIND)
        return rule_follows_frame_pointer(rule);
    return !follows_call_of_module(caller->pc);
}

bool follow_frame_pointer(struct rule rule, struct unwinder *unwinder, struct walk_origin *at)
{
    /* Go runs C code on another stack than its own, so a module's pointer may lead anywhere. */
    bool is_generated = rule.kind == RULE_NO_MODULE;
    const struct walk_origin frame = *at;
    at->sp = frame.fp + (uintptr_t)2 * WORD;
    return (!is_generated || is_just_above(frame.fp, frame.sp)) &&
           stack_memory_read(unwinder->memory, frame.fp, &at->fp) &&
           stack_memory_read(unwinder->memory, frame.fp + WORD, &at->pc) && at->pc &&
           (!is_generated || is_plausible_caller(&frame, unwinder, at));
}
