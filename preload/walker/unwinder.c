#include "preload/walker/unwinder.h"

#include "preload/walker/host.h"
#include "preload/walker/loaded_code.h"

/* More frames than any walk visits, with those of the walker and its host. */
enum { MAX_RECOVERY_STEPS = 2048 };

/* A call may be its function's last instruction, so a return address is looked up before itself. */
static bool find_row(struct unwinder *unwinder, uintptr_t pc, bool interrupted)
{
    return loaded_code_find_row(interrupted ? pc : pc - 1, &unwinder->cfi);
}

static bool is_bare_signal_return(struct unwinder *unwinder, uintptr_t pc, bool has_row)
{
    return (!has_row || unwinder->cfi.fde.is_signal_frame) &&
           port_is_signal_return(unwinder->memory, pc);
}

bool unwinder_is_in_module(uintptr_t pc)
{
    return loaded_code_contains(pc - 1);
}

struct rule unwinder_learn(struct unwinder *unwinder, uintptr_t pc, bool *is_entry)
{
    bool has_row = find_row(unwinder, pc, false);
    struct rule rule = {.kind = RULE_NO_MODULE};
    if (is_bare_signal_return(unwinder, pc, has_row))
        rule.kind = RULE_SIGNAL;
    else if (has_row)
        rule = rule_from_row(&unwinder->cfi);
    else if (unwinder_is_in_module(pc))
        rule.kind = RULE_NO_UNWIND;
    *is_entry = rule.kind == RULE_SIGNAL;

    /* This is how makecontext ends a stack. */
    if (rule.kind == RULE_NO_UNWIND && find_row(unwinder, pc, true) &&
        unwinder->cfi.fde.code.start == pc) {
        rule.kind = RULE_OUTERMOST;
        *is_entry = true;
    }
    if (PORT_FOLLOWS_FRAME_POINTERS && !has_row && !*is_entry &&
        walker_host_keeps_frame_pointers(pc))
        rule.fp_words = rule.return_words = rule.top_words = 1;
    return rule;
}

static bool read_word(void *memory, uintptr_t address, uintptr_t *word)
{
    return stack_memory_read(memory, address, word);
}

/* A function keeps its return address in its own frame. glibc 2.36's lazy binding on aarch64 says
 * otherwise, because its CFA leaves out the words that the PLT has pushed. */
static uintptr_t caller_sp(const struct cfi *cfi, uintptr_t cfa)
{
    int32_t offset = cfi->row.operands[cfi->fde.return_register];
    bool is_outside = cfi->row.locations[cfi->fde.return_register] == CFI_AT_OFFSET && offset >= 0;
    return is_outside && !cfi->fde.is_signal_frame ? cfa + (uintptr_t)offset + sizeof cfa : cfa;
}

static bool evaluate_caller(struct unwinder *unwinder)
{
    const struct cfi *cfi = &unwinder->cfi;
    struct evaluator *evaluator = &unwinder->evaluator;
    evaluator->registers = &unwinder->registers;
    evaluator->read_word = read_word;
    evaluator->context = unwinder->memory;

    uintptr_t cfa;
    if (!evaluate_cfa(evaluator, cfi, &cfa))
        return false;
    unwinder->caller.known = 0;
    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++) {
        uintptr_t value;
        if (evaluate_register(evaluator, cfi, cfa, number, &value))
            registers_set(&unwinder->caller, number, value);
    }
    if (cfi->row.locations[PORT_SP] == CFI_UNCHANGED)
        registers_set(&unwinder->caller, PORT_SP, caller_sp(cfi, cfa));
    if (cfi->row.locations[PORT_FP] == CFI_UNDEFINED)
        registers_set(&unwinder->caller, PORT_FP, 0);

    uint32_t needed = 1U << PORT_SP | 1U << PORT_FP | 1U << cfi->fde.return_register;
    return (unwinder->caller.known & needed) == needed;
}

static enum step_result step_with_known_registers(struct unwinder *unwinder)
{
    struct registers *registers = &unwinder->registers;
    const struct fde *fde = &unwinder->cfi.fde;
    bool has_row = find_row(unwinder, unwinder->pc, unwinder->interrupted);
    if (is_bare_signal_return(unwinder, unwinder->pc, has_row)) {
        unwinder->interrupted = true;
        return port_read_signal_context(unwinder->memory, registers->values[PORT_SP], registers,
                                        &unwinder->pc)
                   ? STEP_DONE
                   : STEP_FAILED;
    }
    if (!has_row)
        return STEP_FAILED;
    if (unwinder->cfi.row.locations[fde->return_register] == CFI_UNDEFINED)
        return STEP_OUTERMOST;
    if (!evaluate_caller(unwinder))
        return STEP_FAILED;

    /* A caller may be on another stack, but a frame that is its own caller is a loop. */
    uintptr_t pc = port_code_address(unwinder->caller.values[fde->return_register]);
    if (pc == unwinder->pc && unwinder->caller.values[PORT_SP] == registers->values[PORT_SP])
        return STEP_FAILED;
    *registers = unwinder->caller;
    registers->known &= ~(1U << fde->return_register);
    unwinder->pc = pc;
    unwinder->interrupted = fde->is_signal_frame;
    return STEP_DONE;
}

/* Comes back to the current frame from here, so that its callee-saved registers are known. */
static __attribute__((noinline)) bool recover_registers(struct unwinder *unwinder)
{
    uintptr_t pc = unwinder->pc;
    uintptr_t sp = unwinder->registers.values[PORT_SP];
    unwinder->pc = port_capture_registers(&unwinder->registers);
    unwinder->interrupted = true;
    for (unsigned count = 0; count < MAX_RECOVERY_STEPS; count++) {
        if (step_with_known_registers(unwinder) != STEP_DONE)
            return false;
        if (unwinder->pc == pc && unwinder->registers.values[PORT_SP] == sp)
            return true;
    }
    return false;
}

enum step_result unwinder_step(struct unwinder *unwinder)
{
    enum step_result result = step_with_known_registers(unwinder);
    /* A signal frame has already given an interrupted frame all its registers. */
    if (result == STEP_FAILED && !unwinder->interrupted && recover_registers(unwinder))
        result = step_with_known_registers(unwinder);
    return result;
}
