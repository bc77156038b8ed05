#include "preload/loader/code_ranges.h"

struct code_ranges code_ranges;

void code_ranges_resolve(const struct link_map *allocator)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++) {
        const struct link_map *served =
            allocator_module_after(own_module(), &allocator_families[i]);
        const struct link_map *companion =
            served ? allocator_companion(&allocator_families[i]) : NULL;
        if (!companion)
            continue;
        code_ranges.companions[i] = module_image_of(companion).range;
        /* A companion's allocator need not be the one that serves malloc. */
        allocator = allocator ? allocator : served;
    }
    if (allocator)
        code_ranges.allocator = module_image_of(allocator).range;
    code_ranges.shim = module_image_of(own_module()).range;
    code_ranges.loader = module_image_of(module_at((const void *)_r_debug.r_brk)).range;
}

bool code_serves_heap_calls(uintptr_t code)
{
    for (size_t i = 0; i < ALLOCATOR_FAMILY_COUNT; i++)
        if (range_contains(&code_ranges.companions[i], code))
            return true;
    return range_contains(&code_ranges.allocator, code) || range_contains(&code_ranges.shim, code);
}
