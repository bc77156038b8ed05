#include "preload/loader/relocation.h"

#include <stddef.h>

extern __attribute__((visibility("hidden")))
const ElfW(Dyn) own_dynamic_section[] __asm__("_DYNAMIC");

bool is_relocated(void)
{
    static const void *const volatile own_address = (const void *)&own_address;
    return own_address == &own_address;
}

bool loader_has_finished(void)
{
    static __thread volatile bool has_first_value = true;
    return is_relocated() && has_first_value;
}

struct r_debug_extended *debug_list_in(const ElfW(Dyn) * dynamic)
{
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != DT_DEBUG)
        dynamic++;
    return (struct r_debug_extended *)dynamic->d_un.d_ptr;
}

/* The auxiliary vector lies above every frame, and has these three entries in a row. */
static const ElfW(auxv_t) * find_program_headers_on_stack(const void *start)
{
    for (const uintptr_t *word = start;; word++)
        if (word[0] == AT_PHDR && word[2] == AT_PHENT && word[3] == sizeof(ElfW(Phdr)) &&
            word[4] == AT_PHNUM)
            return (const ElfW(auxv_t) *)word;
}

static const ElfW(Dyn) * executables_dynamic_section(const void *stack)
{
    const ElfW(auxv_t) *entries = find_program_headers_on_stack(stack);
    const ElfW(Phdr) *headers = (const ElfW(Phdr) *)entries[0].a_un.a_val;
    uintptr_t bias = 0, dynamic = 0;
    for (size_t i = 0; i < entries[2].a_un.a_val; i++) {
        if (headers[i].p_type == PT_PHDR)
            bias = (uintptr_t)headers - headers[i].p_vaddr;
        else if (headers[i].p_type == PT_DYNAMIC)
            dynamic = headers[i].p_vaddr;
    }
    return (const ElfW(Dyn) *)(bias + dynamic);
}

struct link_map *own_module_from(struct link_map *module)
{
    while (module->l_ld != own_dynamic_section)
        module = module->l_next;
    return module;
}

struct link_map *own_module_before_relocation(const void *stack)
{
    return own_module_from(debug_list_in(executables_dynamic_section(stack))->base.r_map);
}
