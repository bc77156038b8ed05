/* dl_iterate_phdr would be simpler, but its lock deadlocks in a forked child, and against a
 * callback that waits for a thread which is allocating. */
#include "preload/loader/find_object.h"

#include <stdatomic.h>

#include "preload/loader/relocation.h"
#include "preload/loader/symbol_table.h"

extern __attribute__((visibility("hidden"))) const ElfW(Ehdr) own_header __asm__("__ehdr_start");

/* Two runs of a link_map's private fields, as they are from glibc 2.28 to 2.34. */
struct private_headers {
    const ElfW(Phdr) * l_phdr;
    ElfW(Addr) l_entry;
    ElfW(Half) l_phnum;
};

struct private_extent {
    uintptr_t l_map_start, l_map_end;
};

static size_t headers_offset, extent_offset;
static _Atomic uint64_t loader_frees;

void find_object_loader_frees(void)
{
    loader_frees++;
}

static const void *field_of(const struct link_map *module, size_t offset)
{
    return (const char *)module + offset;
}

static size_t offset_of_word(const struct link_map *module, size_t offset, uintptr_t word)
{
    while (*(const uintptr_t *)field_of(module, offset) != word)
        offset += sizeof word;
    return offset;
}

/* Where they are differs between releases, so this library's own link_map has to show it. */
static void locate_private_fields(void)
{
    const struct link_map *own = own_module_from(_r_debug.r_map);
    uintptr_t start = (uintptr_t)&own_header;
    headers_offset = offset_of_word(own, sizeof *own, start + own_header.e_phoff);
    extent_offset = offset_of_word(own, headers_offset + sizeof(struct private_headers), start);
}

/* False for a gap between the segments, where the kernel may have put another module. */
static bool describe(struct link_map *module, uintptr_t address, struct dl_find_object *found)
{
    const struct private_headers *headers = field_of(module, headers_offset);
    const struct private_extent *extent = field_of(module, extent_offset);
    found->dlfo_link_map = module;
    found->dlfo_map_start = (void *)extent->l_map_start;
    found->dlfo_map_end = (void *)extent->l_map_end;
    found->dlfo_eh_frame = NULL;

    bool is_in_segment = false;
    for (const ElfW(Phdr) *part = headers->l_phdr; part < headers->l_phdr + headers->l_phnum;
         part++) {
        uintptr_t start = module->l_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_EH_FRAME)
            found->dlfo_eh_frame = (void *)start;
        is_in_segment |= part->p_type == PT_LOAD && address - start < part->p_memsz;
    }
    return is_in_segment;
}

/* Another thread may unload a module meanwhile. The loader unlinks it before it frees its link_map,
 * so what was read from one is good if the loader has freed nothing since the search began. */
static int search_modules(void *address, struct dl_find_object *found)
{
    uint64_t frees = loader_frees;
    for (struct link_map *module = _r_debug.r_map; module;) {
        struct private_extent extent = *(struct private_extent *)field_of(module, extent_offset);
        struct link_map *following = module->l_next;
        atomic_thread_fence(memory_order_acquire); /* those reads come before the count's */
        if (frees != loader_frees) {
            frees = loader_frees;
            following = _r_debug.r_map;
        } else if ((uintptr_t)address - extent.l_map_start <
                       extent.l_map_end - extent.l_map_start &&
                   describe(module, (uintptr_t)address, found)) {
            return 0;
        }
        module = following;
    }
    return -1;
}

/* The first call comes while the library finds its next definitions, before any second thread. */
bool find_object(const void *address, struct dl_find_object *found)
{
    static __typeof__(_dl_find_object) *search;
    if (__builtin_expect(!search, 0)) {
        __typeof__(search) glibcs = c_library_symbol("_dl_find_object");
        if (!glibcs)
            locate_private_fields();
        search = glibcs ? glibcs : search_modules;
    }
    return search((void *)address, found) == 0;
}
