#include "preload/loader/image.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "preload/loader/find_object.h"
#include "preload/loader/symbol_table.h"
#include "preload/system/text.h"
#include "ringbuf/system/syscall.h"

enum { SMALLEST_PAGE = 4096 };

struct program_headers {
    const ElfW(Phdr) * first;
    size_t count;
};

static struct program_headers headers_of(const struct link_map *module, const void *map_start)
{
    /* An executable's segments may have gaps, and then `map_start` is not its first. */
    if (!module->l_prev && getauxval(AT_BASE) && !module->l_name[0])
        return (struct program_headers){(const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};

    /* So may the loader's, which the kernel maps too: on aarch64 they are aligned to 64 KiB. */
    bool is_loader = module->l_addr && module->l_addr == _r_debug.r_ldbase;
    const ElfW(Ehdr) *file = is_loader ? (const void *)module->l_addr : map_start;
    if (!text_after((const char *)file, ELFMAG) ||
        file->e_phoff + file->e_phnum * sizeof(ElfW(Phdr)) > SMALLEST_PAGE)
        return (struct program_headers){0};
    return (struct program_headers){(const void *)((const char *)file + file->e_phoff),
                                    file->e_phnum};
}

static bool is_readable(const struct program_headers *headers, const ElfW(Phdr) * part)
{
    for (const ElfW(Phdr) *load = headers->first; load < headers->first + headers->count; load++)
        if (load->p_type == PT_LOAD && load->p_flags & PF_R && part->p_vaddr >= load->p_vaddr &&
            part->p_vaddr + part->p_memsz <= load->p_vaddr + load->p_filesz)
            return true;
    return false;
}

static void find_build_id(struct module_image *image, uintptr_t bias, const ElfW(Phdr) * notes)
{
    size_t padding = notes->p_align == 8 ? 7 : 3;
    const char *start = (const char *)(bias + notes->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(start + at);
        size_t description = (at + sizeof *note + note->n_namesz + padding) & ~padding;
        if (description + note->n_descsz > notes->p_memsz)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            text_equals((const char *)(note + 1), ELF_NOTE_GNU)) {
            image->build_id = (const uint8_t *)start + description;
            image->build_id_length = note->n_descsz;
        }
        at = (description + note->n_descsz + padding) & ~padding;
    }
}

/* NULL if that cannot be told. */
static const void *start_of(const struct link_map *module)
{
    struct dl_find_object found;
    if (find_object(module->l_ld, &found) && found.dlfo_link_map == module)
        return found.dlfo_map_start;
    /* The loader tells nothing of a module until it has bound it. But a table in the page at the
     * bias shows that the module starts there. */
    struct symbol_table table = symbol_table_of(module);
    const void *const tables[] = {table.sysv_hash, table.gnu_hash, table.symbols};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (tables[i] && (uintptr_t)tables[i] - module->l_addr < SMALLEST_PAGE)
            return (const void *)module->l_addr;
    return NULL;
}

struct module_image module_image_of(const struct link_map *module)
{
    struct module_image image = {0};
    const void *mapped = start_of(module);
    if (!mapped)
        return image;

    uintptr_t start = (uintptr_t)mapped;
    uintptr_t end = start;
    struct program_headers headers = headers_of(module, mapped);
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *header = &headers.first[i];
        uintptr_t address = module->l_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD) {
            if (!image.first_segment.size) {
                image.first_segment = (struct address_range){address, header->p_memsz};
                image.first_segment_flags = header->p_flags;
            }
            start = address < start ? address : start;
            end = address + header->p_memsz > end ? address + header->p_memsz : end;
        } else if (header->p_type == PT_NOTE && is_readable(&headers, header)) {
            find_build_id(&image, module->l_addr, header);
        }
    }
    struct dl_find_object found;
    if (!headers.count && find_object(module->l_ld, &found))
        end = (uintptr_t)found.dlfo_map_end;
    image.range = (struct address_range){start, end - start};
    return image;
}

struct address_range module_segment_at(const void *address)
{
    struct dl_find_object found;
    if (!find_object(address, &found))
        return (struct address_range){0};
    struct program_headers headers = headers_of(found.dlfo_link_map, found.dlfo_map_start);
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *header = &headers.first[i];
        struct address_range range = {found.dlfo_link_map->l_addr + header->p_vaddr,
                                      header->p_memsz};
        if (header->p_type == PT_LOAD && range_contains(&range, (uintptr_t)address))
            return range;
    }
    return (struct address_range){0};
}

static int protection_of(const struct link_map *module, uintptr_t address, uintptr_t page_size)
{
    const void *start = start_of(module);
    if (!start)
        return PROT_NONE;
    struct program_headers headers = headers_of(module, start);
    int protection = PROT_NONE;
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *header = &headers.first[i];
        struct address_range range = {module->l_addr + header->p_vaddr, header->p_memsz};
        if (!range_contains(&range, address))
            continue;
        /* The loader protects only the whole pages of this. */
        if (header->p_type == PT_GNU_RELRO && address < ((range.start + range.size) & -page_size))
            return PROT_READ;
        if (header->p_type == PT_LOAD)
            protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
                         (header->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

void module_overwrite(const struct link_map *module, uintptr_t address, const void *bytes,
                      size_t size)
{
    uintptr_t page_size = getauxval(AT_PAGESZ);
    uintptr_t page = address & -page_size;
    int protection = protection_of(module, address, page_size);
    if (protection == PROT_NONE || SYSCALL(mprotect, page, page_size, protection | PROT_WRITE) != 0)
        return;
    memcpy((void *)address, bytes, size);
    SYSCALL(mprotect, page, page_size, protection);
}

bool module_point_symbol_at(const struct link_map *module, const ElfW(Sym) * symbol,
                            const void *code)
{
    ElfW(Addr) value = (uintptr_t)code - module->l_addr;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type == STT_FUNC || type == STT_OBJECT) && symbol->st_value != value)
        module_overwrite(module, (uintptr_t)&symbol->st_value, &value, sizeof value);
    return symbol->st_value == value;
}
