/* What a loaded module's program headers say about it. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct address_range {
    uintptr_t start, size;
};

static inline bool range_contains(const struct address_range *range, uintptr_t address)
{
    return address - range->start < range->size;
}

struct module_image {
    struct address_range range; /* for an odd layout, empty until the loader has bound the module */
    struct address_range first_segment;
    ElfW(Word) first_segment_flags;
    const uint8_t *build_id;
    size_t build_id_length;
};

struct module_image module_image_of(const struct link_map *module);

/* The loaded segment that holds `address`; empty if there is none. */
struct address_range module_segment_at(const void *address);

/* Stores into a module, within one page, whatever its protection is; unless the kernel
 * refuses. */
void module_overwrite(const struct link_map *module, uintptr_t address, const void *bytes,
                      size_t size);

/* Makes later lookups of one of the module's functions or variables find `code`. False if that
 * failed. */
bool module_point_symbol_at(const struct link_map *module, const ElfW(Sym) * symbol,
                            const void *code);
