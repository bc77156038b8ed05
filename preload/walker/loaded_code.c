#include "preload/walker/loaded_code.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include "preload/walker/host.h"
#include "preload/walker/stack_memory.h"

struct module {
    const Elf64_Phdr *segments;
    size_t segment_count;
    uintptr_t bias, search_table;
    struct byte_range mapping; /* only where the segments were not found */
};

static bool has_its_search_table(const struct module *module)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_GNU_EH_FRAME)
            return module->bias + module->segments[i].p_vaddr == module->search_table;
    return false;
}

/* The loader may report a single segment of the executable, which does not start with a header. */
static bool find_executable_segments(struct module *module)
{
    module->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    module->segment_count = getauxval(AT_PHNUM);
    return has_its_search_table(module);
}

static bool find_library_segments(struct module *module, const Elf64_Ehdr *header)
{
    /* Only the first page is sure to be mapped, and patchelf may move the table out of it. */
    if (header->e_ident[EI_MAG0] != ELFMAG0 || header->e_ident[EI_MAG1] != ELFMAG1 ||
        header->e_ident[EI_MAG2] != ELFMAG2 || header->e_ident[EI_MAG3] != ELFMAG3 ||
        header->e_phoff > SMALLEST_PAGE ||
        header->e_phnum * sizeof(Elf64_Phdr) > SMALLEST_PAGE - header->e_phoff)
        return false;
    module->segments = (const Elf64_Phdr *)((uintptr_t)header + header->e_phoff);
    module->segment_count = header->e_phnum;
    return has_its_search_table(module);
}

static __attribute__((noinline)) bool find_module(uintptr_t pc, struct module *module)
{
    struct dl_find_object found;
    if (!walker_host_find_object(pc, &found) || !found.dlfo_eh_frame)
        return false;
    module->bias = found.dlfo_link_map->l_addr;
    module->search_table = (uintptr_t)found.dlfo_eh_frame;
    if (find_executable_segments(module) || find_library_segments(module, found.dlfo_map_start))
        return true;
    module->segment_count = 0;
    module->mapping =
        (struct byte_range){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end};
    return true;
}

/* A module's mapping may have unreadable holes, so the parser is held to one segment. */
static struct byte_range segment_around(const struct module *module, uintptr_t address)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        uintptr_t start = module->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) &&
            address - start < segment->p_filesz)
            return (struct byte_range){start, start + segment->p_filesz};
    }
    return module->mapping;
}

bool loaded_code_contains(uintptr_t pc)
{
    struct dl_find_object found;
    return walker_host_find_object(pc, &found);
}

bool loaded_code_find_row(uintptr_t pc, struct cfi *cfi)
{
    struct module module = {0};
    if (!find_module(pc, &module))
        return false;
    uintptr_t table = module.search_table;
    uintptr_t record = eh_frame_search(segment_around(&module, table), table, pc);
    return record && eh_frame_decode(segment_around(&module, record), record, &cfi->fde) &&
           cfi_find_row(cfi, pc);
}
