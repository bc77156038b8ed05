/* What port.h needs to know of aarch64. */
#pragma once

#include "preload/walker/dwarf/expression.h"

/* Compilers put a function's variables on either side of its return address. */
enum {
    PORT_FP = 29,
    PORT_SP = 31,
    PORT_RULE_RETURN_BITS = 11,
    PORT_FOLLOWS_FRAME_POINTERS = false
};

static inline uintptr_t port_code_address(uintptr_t return_address)
{
    /* XPACLRI, which does nothing on processors without pointer authentication. */
    register uintptr_t x30 __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

static inline __attribute__((always_inline)) uintptr_t
port_capture_registers(struct registers *registers)
{
    register uintptr_t pc __asm__("x0");
    __asm__ volatile("stp x19, x20, [%1, #19*8]\n\t"
                     "stp x21, x22, [%1, #21*8]\n\t"
                     "stp x23, x24, [%1, #23*8]\n\t"
                     "stp x25, x26, [%1, #25*8]\n\t"
                     "stp x27, x28, [%1, #27*8]\n\t"
                     "stp x29, x30, [%1, #29*8]\n\t"
                     "mov %0, sp\n\t"
                     "str %0, [%1, #31*8]\n"
                     "1:\tadr %0, 1b"
                     : "=&r"(pc)
                     : "r"(registers->values)
                     : "memory");
    registers->known = UINT32_MAX << 19;
    return pc;
}
