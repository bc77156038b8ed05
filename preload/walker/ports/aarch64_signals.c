/* The kernel's signal trampoline has either no unwind data, or data that skips the interrupted
 * function. So it is recognised by its two instructions. */
#include "preload/walker/ports/port.h"

#include <signal.h>
#include <ucontext.h>

static const uint32_t mov_x8_rt_sigreturn = 0xd2801168;
static const uint32_t svc_0 = 0xd4000001;

/* What the kernel puts on the stack for a handler. */
struct signal_frame {
    siginfo_t info;
    ucontext_t context;
};

static bool has_instruction(struct stack_memory *memory, uintptr_t address, uint32_t instruction)
{
    uintptr_t skipped = address % sizeof(uintptr_t);
    uintptr_t word;
    return stack_memory_read(memory, address - skipped, &word) &&
           (uint32_t)(word >> 8 * skipped) == instruction;
}

bool port_is_signal_return(struct stack_memory *memory, uintptr_t pc)
{
    return has_instruction(memory, pc, mov_x8_rt_sigreturn) &&
           has_instruction(memory, pc + sizeof(uint32_t), svc_0);
}

bool port_read_signal_context(struct stack_memory *memory, uintptr_t sp,
                              struct registers *registers, uintptr_t *pc)
{
    /* x0 to x30, sp and pc follow each other, in the order of DWARF's numbers. */
    uintptr_t saved = sp + offsetof(struct signal_frame, context.uc_mcontext.regs);
    for (unsigned number = 0; number <= PORT_SP; number++, saved += sizeof(uintptr_t)) {
        uintptr_t value;
        if (!stack_memory_read(memory, saved, &value))
            return false;
        registers_set(registers, number, value);
    }
    return stack_memory_read(memory, saved, pc);
}
