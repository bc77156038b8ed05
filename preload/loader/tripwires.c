#include "preload/loader/tripwires.h"

#include "preload/loader/code_ranges.h"
#include "preload/loader/unhooked.h"

struct tripwire tripwires[TRIPWIRE_COUNT];
static _Atomic size_t ever_used;

void tripwire_set(const struct link_map *module, const ElfW(Sym) * symbol)
{
    uintptr_t function = module->l_addr + symbol->st_value;
    if (range_contains(&code_ranges.shim, function))
        return;
    size_t index = 0;
    while (index < TRIPWIRE_COUNT && tripwires[index].module)
        index++;
    if (index < TRIPWIRE_COUNT) {
        ever_used += index == ever_used;
        tripwires[index].function = (void *)function;
        tripwires[index].module = module;
        if (module_point_symbol_at(module, symbol, tripwire_code(index)))
            return;
    }
    unhooked_note_calls_to(module);
}

void tripwires_loader_frees(const void *block)
{
    for (size_t i = 0; i < ever_used; i++)
        if (tripwires[i].module == block)
            tripwires[i].module = NULL;
}
