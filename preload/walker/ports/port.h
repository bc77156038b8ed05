/* What differs between architectures. Each port's header defines:
 *
 *   PORT_SP, PORT_FP          DWARF's numbers for the stack and frame pointers
 *   PORT_RULE_RETURN_BITS     how a compact rule shares its bits between two distances
 *   PORT_FOLLOWS_FRAME_POINTERS  whether a frame pointer also tells the caller's stack pointer
 *   port_code_address()       a return address without its signature
 *   port_capture_registers()  the callee-saved registers and the program counter, where it stands
 */
#pragma once

#include "preload/walker/dwarf/expression.h"
#include "preload/walker/stack_memory.h"

#if defined(__x86_64__) && defined(__LP64__)
#include "preload/walker/ports/x86_64.h"
#elif defined(__aarch64__) && defined(__LP64__)
#include "preload/walker/ports/aarch64.h"
#else
#include "preload/walker/ports/none.h"
#endif

/* Whether `pc` starts a signal trampoline whose unwind data is missing or not to be trusted. */
bool port_is_signal_return(struct stack_memory *memory, uintptr_t pc);

/* At such a trampoline, reads the registers and the address of the interrupted code. */
bool port_read_signal_context(struct stack_memory *memory, uintptr_t sp,
                              struct registers *registers, uintptr_t *pc);
