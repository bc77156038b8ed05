/* What port.h needs to know of x86-64. */
#pragma once

#include "preload/walker/dwarf/expression.h"

/* The return address is always a frame's top word, so it gets all the bits but one. */
enum { PORT_FP = 6, PORT_SP = 7, PORT_RULE_RETURN_BITS = 24, PORT_FOLLOWS_FRAME_POINTERS = true };

static inline uintptr_t port_code_address(uintptr_t return_address)
{
    return return_address;
}

static inline __attribute__((always_inline)) uintptr_t
port_capture_registers(struct registers *registers)
{
    uintptr_t pc;
    __asm__ volatile("mov %%rbx, 3*8(%1)\n\t"
                     "mov %%rbp, 6*8(%1)\n\t"
                     "mov %%rsp, 7*8(%1)\n\t"
                     "mov %%r12, 12*8(%1)\n\t"
                     "mov %%r13, 13*8(%1)\n\t"
                     "mov %%r14, 14*8(%1)\n\t"
                     "mov %%r15, 15*8(%1)\n"
                     "1:\tlea 1b(%%rip), %0"
                     : "=a"(pc)
                     : "D"(registers->values)
                     : "memory");
    registers->known = 1U << 3 | 1U << PORT_FP | 1U << PORT_SP | 0xfU << 12;
    return pc;
}
