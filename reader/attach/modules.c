#include "reader/attach/modules.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/base/descriptor.h"

/* The process's memory may hold anything. */
enum {
    MOST_MODULES = 1 << 16,
    MOST_DYNAMIC_ENTRIES = 1 << 14,
    MOST_SYMBOLS = 1 << 24,
    LARGEST_STRING_TABLE = 1 << 30,
    LONGEST_SONAME = 255,
};

static bool read_exactly(const struct remote_module *module, uint64_t address, void *bytes,
                         size_t size)
{
    return process_memory_read(module->memory, address, bytes, size) == size;
}

static GArray *read_array(const struct remote_module *module, uint64_t address, guint element_size,
                          size_t count)
{
    GArray *array = g_array_set_size(g_array_new(false, false, element_size), (guint)count);
    if (!read_exactly(module, address, array->data, count * element_size))
        g_array_set_size(array, 0);
    return array;
}

static const struct map_entry *first_mapping_of_file(const GArray *map, uint64_t address)
{
    const struct map_entry *inner = memory_map_find(map, address);
    if (!inner || !inner->inode)
        return NULL;
    const struct map_entry *first = NULL;
    /* A small file's segments may all begin in its first page. */
    for (ptrdiff_t i = inner - (struct map_entry *)map->data; i >= 0; i--) {
        const struct map_entry *entry = &g_array_index(map, struct map_entry, i);
        bool is_start = entry->inode == inner->inode && entry->offset == 0;
        if (first && (!is_start || entry->end != first->start))
            break;
        first = is_start ? entry : NULL;
    }
    return first;
}

static void read_dynamic_section(struct remote_module *module, const Elf64_Phdr *segment)
{
    g_autoptr(GArray) entries =
        read_array(module, module->bias + segment->p_vaddr, sizeof(Elf64_Dyn),
                   MIN(segment->p_memsz / sizeof(Elf64_Dyn), MOST_DYNAMIC_ENTRIES));
    for (guint i = 0; i < entries->len && g_array_index(entries, Elf64_Dyn, i).d_tag; i++) {
        Elf64_Dyn entry = g_array_index(entries, Elf64_Dyn, i);
        uint64_t value = entry.d_un.d_val;
        bool is_address = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB ||
                          entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH ||
                          entry.d_tag == DT_RELA || entry.d_tag == DT_JMPREL;
        /* The loader relocates the section in place, unless it is read-only. */
        if (is_address && value < module->bias)
            value += module->bias;
        if (entry.d_tag == DT_GNU_HASH)
            module->gnu_hash = value;
        else if (entry.d_tag == DT_RELACOUNT)
            module->relative_count = value;
        else if ((uint64_t)entry.d_tag < DT_NUM)
            module->dynamic[entry.d_tag] = value;
    }
    if (module->dynamic[DT_SONAME])
        process_memory_read(module->memory, module->dynamic[DT_STRTAB] + module->dynamic[DT_SONAME],
                            module->soname, LONGEST_SONAME);
}

static struct remote_module *read_from_header(const struct process_memory *memory,
                                              const struct map_entry *first)
{
    Elf64_Ehdr header;
    if (!first ||
        process_memory_read(memory, first->start, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    struct remote_module *module = g_new(struct remote_module, 1);
    *module = (struct remote_module){.memory = memory,
                                     .path = g_strdup(first->name),
                                     .soname = g_malloc0(LONGEST_SONAME + 1),
                                     .range.start = first->start};
    module->segments =
        read_array(module, first->start + header.e_phoff, sizeof(Elf64_Phdr), header.e_phnum);
    const Elf64_Phdr *dynamic = NULL;
    FOR_EACH (const Elf64_Phdr, segment, module->segments) {
        if (segment->p_type == PT_LOAD && !module->range.end)
            module->bias = first->start - (segment->p_vaddr - segment->p_offset);
        if (segment->p_type == PT_LOAD)
            module->range.end = module->bias + segment->p_vaddr + segment->p_memsz;
        dynamic = segment->p_type == PT_DYNAMIC ? segment : dynamic;
    }
    if (dynamic)
        read_dynamic_section(module, dynamic);
    return module;
}

struct remote_module *remote_module_read(const struct process_memory *memory, const GArray *map,
                                         uint64_t address)
{
    return read_from_header(memory, first_mapping_of_file(map, address));
}

void remote_module_free(struct remote_module *module)
{
    if (!module)
        return;
    functions_free(module->functions);
    g_clear_pointer(&module->symbols, g_array_unref);
    g_array_unref(module->segments);
    g_free(module->strings);
    g_free(module->soname);
    g_free(module->path);
    g_free(module);
}

/* Nearly every library's header lies at its bias, even if a tool has rearranged its file. */
static struct remote_module *read_listed(const struct process_memory *memory, const GArray *map,
                                         const struct link_map *link)
{
    const struct map_entry *first = link->l_addr ? memory_map_find(map, link->l_addr) : NULL;
    struct remote_module *module = first && first->inode && first->start == link->l_addr
                                       ? read_from_header(memory, first)
                                       : NULL;
    if (!module || module->bias != link->l_addr) {
        remote_module_free(module);
        module = remote_module_read(memory, map, (uintptr_t)link->l_ld);
    }
    if (module && module->bias != link->l_addr)
        g_clear_pointer(&module, remote_module_free);
    return module;
}

GPtrArray *remote_modules_list(const struct remote_module *loader, const GArray *map)
{
    GPtrArray *modules = g_ptr_array_new_with_free_func((GDestroyNotify)remote_module_free);
    uint64_t first = remote_module_address(loader, "_r_debug");
    size_t steps = 0;
    struct r_debug_extended list;
    for (uint64_t at = first;
         at && steps++ < MOST_MODULES && read_exactly(loader, at, &list, sizeof list);
         at = list.base.r_version >= 2 ? (uintptr_t)list.r_next : 0) {
        struct link_map link = {.l_next = list.base.r_map};
        while (link.l_next && steps++ < MOST_MODULES &&
               read_exactly(loader, (uintptr_t)link.l_next, &link, sizeof link)) {
            struct remote_module *module = read_listed(loader->memory, map, &link);
            if (module) {
                module->is_in_first_namespace = at == first;
                g_ptr_array_add(modules, module);
            }
        }
    }
    return modules;
}

/* The table does not say. The last symbol ends the chain of the last bucket that is in use. */
static uint32_t count_by_gnu_hash(const struct remote_module *module)
{
    struct {
        uint32_t bucket_count, first_hashed, filter_words, shift;
    } table;
    if (!read_exactly(module, module->gnu_hash, &table, sizeof table) ||
        table.bucket_count > MOST_SYMBOLS)
        return 0;
    uint64_t at = module->gnu_hash + sizeof table + table.filter_words * sizeof(uint64_t);
    g_autoptr(GArray) buckets = read_array(module, at, sizeof(uint32_t), table.bucket_count);
    uint32_t last = 0;
    for (guint i = 0; i < buckets->len; i++)
        last = MAX(last, g_array_index(buckets, uint32_t, i));
    if (last < table.first_hashed)
        return table.first_hashed;
    at += ((uint64_t)table.bucket_count + last - table.first_hashed) * sizeof(uint32_t);
    for (uint32_t hash = 0; !(hash & 1) && last < MOST_SYMBOLS; at += sizeof hash, last++)
        if (!read_exactly(module, at, &hash, sizeof hash))
            return 0;
    return last;
}

void remote_module_read_symbols(struct remote_module *module)
{
    if (module->symbols)
        return;
    uint32_t count = 0;
    if (module->gnu_hash)
        count = count_by_gnu_hash(module);
    else if (module->dynamic[DT_HASH])
        read_exactly(module, module->dynamic[DT_HASH] + sizeof(uint32_t), &count, sizeof count);
    module->symbols =
        read_array(module, module->dynamic[DT_SYMTAB], sizeof(Elf64_Sym), MIN(count, MOST_SYMBOLS));
    size_t size = module->dynamic[DT_STRSZ] = MIN(module->dynamic[DT_STRSZ], LARGEST_STRING_TABLE);
    module->strings = g_malloc0(size + 1);
    read_exactly(module, module->dynamic[DT_STRTAB], module->strings, size);
    module->functions = functions_new();
    functions_add(module->functions, (const Elf64_Sym *)module->symbols->data, module->symbols->len,
                  module->strings, size, module->bias);
}

const Elf64_Sym *remote_module_symbol(const struct remote_module *module, const char *name)
{
    FOR_EACH (const Elf64_Sym, symbol, module->symbols)
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < module->dynamic[DT_STRSZ] &&
            g_str_equal(module->strings + symbol->st_name, name))
            return symbol;
    return NULL;
}

uint64_t remote_module_address(const struct remote_module *module, const char *name)
{
    const Elf64_Sym *symbol = remote_module_symbol(module, name);
    return symbol ? module->bias + symbol->st_value : 0;
}

struct remote_module *remote_module_named(const GPtrArray *modules, const char *soname)
{
    FOR_EACH_POINTER (struct remote_module, module, modules)
        if (g_str_has_prefix(module->soname, soname))
            return module;
    return NULL;
}

char *mapped_file_path(const struct process_memory *memory, pid_t pid, const char *path,
                       uint64_t header)
{
    /* These bytes have the layout of the file, and mostly its build id too. */
    char mapped[1024], stored[sizeof mapped];
    if (process_memory_read(memory, header, mapped, sizeof mapped) != sizeof mapped)
        return NULL;
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", pid, path);
    const char *const candidates[] = {executable, inside, path};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        struct elf_file *file = elf_file_open(candidates[i]);
        bool is_same = file &&
                       read_fully_at(file->descriptor, stored, sizeof stored, 0) == sizeof stored &&
                       memcmp(stored, mapped, sizeof mapped) == 0;
        elf_file_close(file);
        if (is_same)
            return g_strdup(candidates[i]);
    }
    return NULL;
}
