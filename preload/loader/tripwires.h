/* A tripwire stands in for an allocator's function that no hook or stub can record. It passes each
 * call on, and the program's first one makes the trace incomplete. So a program that only probes
 * for the name keeps a complete trace. Their code is in calls/tripwire_code.c. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

enum { TRIPWIRE_COUNT = 256 };

struct tripwire {
    _Atomic(const struct link_map *) module; /* NULL while it is free */
    void *function;
};

extern __attribute__((visibility("hidden"))) struct tripwire tripwires[TRIPWIRE_COUNT];

const void *tripwire_code(size_t index);

/* Points a symbol of the module at a tripwire, unless it leads into the shim already. If that
 * fails, its calls are taken to be made. The loader's lock must be held, or the process be
 * starting. */
void tripwire_set(const struct link_map *module, const ElfW(Sym) * symbol);

/* The loader is about to free this block, which may be a module's link_map. */
void tripwires_loader_frees(const void *block);
