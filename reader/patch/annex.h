/* Makes the stubs and trampolines for one module. See ringbuf/format/patches.h. */
#pragma once

#include "reader/patch/instructions.h"
#include "reader/patch/sites.h"

struct patchable {
    const struct functions *functions;
    const GArray *sites; /* struct patch_site */
    /* Reads the module's code, and returns how much it got. */
    size_t (*read)(const void *source, uint64_t address, void *bytes, size_t size);
    const void *source;
};

/* The annex that would work at `address`, with a patch for each site in order, but no `thunk`. The
 * caller frees it. Appends to `moves`, as instructions_relocate() does. NULL, with the function and
 * the reason, if one cannot be patched. */
struct annex *annex_build(const struct patchable *module, uint64_t address, GArray *moves,
                          GError **error);

/* Makes a patch of that annex lead to `code` instead of the thunk. */
void annex_lead_to(struct annex *annex, uint64_t address, size_t index, uint64_t code);

/* Where that patch's trampoline, and its function, are. */
uint64_t annex_trampoline(uint64_t address, size_t index);
uint64_t annex_entry(const struct annex *annex, uint64_t address, size_t index);
