/* Without a port no compact rule is ever made, so these values only have to compile. */
#pragma once

#include "preload/walker/dwarf/expression.h"

enum { PORT_FP = 0, PORT_SP = 1, PORT_RULE_RETURN_BITS = 24 };

static inline uintptr_t port_capture_registers(struct registers *registers)
{
    registers->known = 0;
    return 0;
}

static inline uintptr_t port_code_address(uintptr_t return_address)
{
    return return_address;
}
