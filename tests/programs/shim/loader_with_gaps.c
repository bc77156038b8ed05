/* Where the loader has gaps between its segments, as on aarch64, the C library tells of only the
 * segment that is asked about. This program does the same, and loads and unloads a library. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>
#include <link.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int _dl_find_object(void *address, struct dl_find_object *found)
{
    static __typeof__(_dl_find_object) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "_dl_find_object");
    if (real(address, found) != 0)
        return -1;
    ElfW(Addr) base = found->dlfo_link_map->l_addr;
    if (!strstr(found->dlfo_link_map->l_name, "/ld-linux"))
        return 0;
    const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)base;
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(base + file->e_phoff);
    while (segment->p_type != PT_LOAD ||
           (uintptr_t)address - base - segment->p_vaddr >= segment->p_memsz)
        segment++;
    found->dlfo_map_start = (void *)(base + segment->p_vaddr);
    found->dlfo_map_end = (void *)(base + segment->p_vaddr + segment->p_memsz);
    return 0;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && !dlclose(dlopen(argv[1], RTLD_NOW)));
}
