/* The C library's signal trampoline describes the saved context in full, in its unwind data. */
#include "preload/walker/ports/port.h"

bool port_is_signal_return(struct stack_memory *memory, uintptr_t pc)
{
    (void)memory, (void)pc;
    return false;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
bool port_read_signal_context(struct stack_memory *memory, uintptr_t sp,
                              struct registers *registers, uintptr_t *pc)
{
    (void)memory, (void)sp, (void)registers, (void)pc;
    return false;
}
/* NOLINTEND(readability-non-const-parameter) */
