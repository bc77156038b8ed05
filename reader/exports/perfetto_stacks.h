/* Puts stacks, with their frames and modules, in the tables of a Perfetto sequence. */
#pragma once

#include "reader/exports/perfetto_packets.h"
#include "reader/symbols/symbols.h"

struct interned_stacks;

struct interned_stacks *interned_stacks_new(struct packets *packets, struct symbols *symbols);

/* Writes what is new of the stack. Not while a packet is open. */
void intern_stack(struct interned_stacks *stacks, uint32_t stack);

static inline uint64_t interned_stack_id(uint32_t stack)
{
    return (uint64_t)stack + 1;
}
