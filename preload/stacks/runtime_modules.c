#include "preload/stacks/runtime_modules.h"

#include <string.h>

#include "preload/loader/symbol_table.h"
#include "preload/system/text.h"

/* A runtime is linked last, and the program's own variables may take gigabytes. */
enum { LINKED_IN_VARIABLES = 64 << 10 };

/* The constant tables that come before the dynamic section are left out. */
static struct address_range variables_around(const struct link_map *module, const void *variable)
{
    struct address_range segment = module_segment_at(variable);
    uintptr_t dynamic = (uintptr_t)module->l_ld;
    return range_contains(&segment, dynamic)
               ? (struct address_range){dynamic, segment.start + segment.size - dynamic}
               : segment;
}

static struct address_range last_variables(const struct link_map *module)
{
    struct address_range image = module_image_of(module).range;
    uintptr_t end = image.start + image.size;
    struct address_range all = variables_around(module, (const void *)(end - 1));
    return all.size > LINKED_IN_VARIABLES
               ? (struct address_range){end - LINKED_IN_VARIABLES, LINKED_IN_VARIABLES}
               : all;
}

/* Hardly anything but std::collate uses this function. Imports precede the hashed symbols. */
static bool has_cxx_locales(const struct symbol_table *table)
{
    for (uint32_t i = 1; table->gnu_hash && i < table->gnu_hash[1]; i++) {
        const char *name = table->strings + table->symbols[i].st_name;
        if (text_equals(name, "__wcsxfrm_l") || text_equals(name, "wcsxfrm_l"))
            return true;
    }
    return false;
}

struct runtime_data runtime_data_of(const struct link_map *module)
{
    static const struct {
        const char *soname, *variable;
        enum runtime_kind kind;
    } libraries[] = {
        {"libc.so", "_IO_list_all", RUNTIME_C},
        {"libstdc++.so", "_ZSt4cout", RUNTIME_CXX},
        {"libc++.so", "_ZNSt3__14coutE", RUNTIME_CXX},
    };
    struct symbol_table table = symbol_table_of(module);
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        if (text_after(table.soname, libraries[i].soname)) {
            const void *variable = symbol_table_find(&table, libraries[i].variable);
            return (struct runtime_data){libraries[i].kind, variables_around(module, variable)};
        }
    }
    return has_cxx_locales(&table)
               ? (struct runtime_data){RUNTIME_CXX_LINKED_IN, last_variables(module)}
               : (struct runtime_data){.kind = RUNTIME_NONE};
}

static bool is_direct_call(uintptr_t return_address)
{
    enum { LONGEST_CALL = 6 };
    struct address_range code = module_segment_at((const void *)(return_address - 1));
    if (!range_contains(&code, return_address - LONGEST_CALL))
        return false;
    const uint8_t *end = (const uint8_t *)return_address;
    int32_t last_word;
    memcpy(&last_word, end - sizeof last_word, sizeof last_word);
#if defined(__x86_64__)
    /* The second goes through the GOT, as with -fno-plt. A shorter call may follow any bytes, but
     * its own do not pass for so near a target. */
    enum { FARTHEST_GOT = 16 << 20 };
    return (end[-5] == 0xe8 && range_contains(&code, return_address + (intptr_t)last_word)) ||
           (end[-6] == 0xff && end[-5] == 0x15 && (uint32_t)last_word < FARTHEST_GOT);
#elif defined(__aarch64__)
    enum { OPCODE_SHIFT = 26, BL = 0x25 };
    return (uint32_t)last_word >> OPCODE_SHIFT == BL;
#else
    return false;
#endif
}

bool is_direct_call_in_openmp(const struct link_map *module, uintptr_t return_address)
{
    const char *name = module->l_name;
    for (const char *at = name; *at; at++)
        if (*at == '/')
            name = at + 1;
    return (text_after(name, "libgomp") || text_after(name, "libomp") ||
            text_after(name, "libiomp")) &&
           is_direct_call(return_address);
}
