#include "preload/loader/symbol_table.h"

#include <sys/auxv.h>

#include "preload/system/text.h"

enum { VERSION_HIDDEN = 0x8000 };

/* The loader relocates a dynamic section in place, unless it is read-only. */
static const void *dynamic_address(const struct link_map *module, const ElfW(Dyn) * entry)
{
    uintptr_t address = entry->d_un.d_ptr;
    return (const void *)(address < module->l_addr ? address + module->l_addr : address);
}

/* Every 64-bit processor's relocations have addends. */
static void take_relocations(struct symbol_table *table, const struct link_map *module,
                             const ElfW(Dyn) * entry)
{
    if (entry->d_tag == DT_RELA)
        table->data_relocations.first = dynamic_address(module, entry);
    else if (entry->d_tag == DT_RELASZ)
        table->data_relocations.count = entry->d_un.d_val / sizeof(ElfW(Rela));
    else if (entry->d_tag == DT_JMPREL)
        table->call_relocations.first = dynamic_address(module, entry);
    else if (entry->d_tag == DT_PLTRELSZ)
        table->call_relocations.count = entry->d_un.d_val / sizeof(ElfW(Rela));
}

struct symbol_table symbol_table_of(const struct link_map *module)
{
    struct symbol_table table = {.bias = module->l_addr, .soname = ""};
    const ElfW(Dyn) *soname = NULL;
    size_t relative_count = 0;
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            table.symbols = dynamic_address(module, entry);
        else if (entry->d_tag == DT_STRTAB)
            table.strings = dynamic_address(module, entry);
        else if (entry->d_tag == DT_GNU_HASH)
            table.gnu_hash = dynamic_address(module, entry);
        else if (entry->d_tag == DT_HASH)
            table.sysv_hash = dynamic_address(module, entry);
        else if (entry->d_tag == DT_VERSYM)
            table.versions = dynamic_address(module, entry);
        else if (entry->d_tag == DT_SONAME)
            soname = entry;
        else if (entry->d_tag == DT_RELACOUNT)
            relative_count = entry->d_un.d_val;
        else
            take_relocations(&table, module, entry);
    }
    if (soname && table.strings)
        table.soname = table.strings + soname->d_un.d_val;
    /* They come first, are most of all, and name no symbol. */
    if (relative_count && relative_count <= table.data_relocations.count) {
        table.data_relocations.first += relative_count;
        table.data_relocations.count -= relative_count;
    }
    return table;
}

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           (!table->versions ||
            (bool)(table->versions[index] & VERSION_HIDDEN) == table->wants_old_versions) &&
           text_equals(table->strings + symbol->st_name, name);
}

struct gnu_hash {
    uint32_t bucket_count, first_hashed;
    const uint32_t *buckets;
    const uint32_t *chain; /* each symbol's hash, whose lowest bit marks the last of a bucket */
};

static struct gnu_hash gnu_hash_of(const struct symbol_table *table)
{
    const uint32_t *words = table->gnu_hash;
    uint32_t filter_words = words[2];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&words[4] + filter_words);
    return (struct gnu_hash){words[0], words[1], buckets, buckets + words[0]};
}

static uint32_t find_by_gnu_hash(const struct symbol_table *table, const char *name)
{
    struct gnu_hash all = gnu_hash_of(table);
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;

    uint32_t index = all.bucket_count ? all.buckets[hash % all.bucket_count] : STN_UNDEF;
    for (; index != STN_UNDEF && index >= all.first_hashed; index++) {
        uint32_t stored = all.chain[index - all.first_hashed];
        if ((stored | 1) == (hash | 1) && defines(table, index, name))
            return index;
        if (stored & 1)
            break;
    }
    return STN_UNDEF;
}

static uint32_t find_by_sysv_hash(const struct symbol_table *table, const char *name)
{
    uint32_t bucket_count = table->sysv_hash[0];
    const uint32_t *buckets = &table->sysv_hash[2];
    const uint32_t *chain = buckets + bucket_count;

    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }

    uint32_t index = bucket_count ? buckets[hash % bucket_count] : STN_UNDEF;
    while (index != STN_UNDEF && !defines(table, index, name))
        index = chain[index];
    return index;
}

size_t symbol_table_size(const struct symbol_table *table)
{
    if (!table->gnu_hash)
        return table->sysv_hash ? table->sysv_hash[1] : 0;
    struct gnu_hash hash = gnu_hash_of(table);
    uint32_t last = 0;
    for (uint32_t i = 0; i < hash.bucket_count; i++)
        last = hash.buckets[i] > last ? hash.buckets[i] : last;
    if (last < hash.first_hashed)
        return hash.first_hashed;
    while (!(hash.chain[last - hash.first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

const ElfW(Sym) * symbol_table_entry(const struct symbol_table *table, const char *name)
{
    if (!table->symbols || !table->strings || (!table->gnu_hash && !table->sysv_hash))
        return NULL;
    uint32_t index =
        table->gnu_hash ? find_by_gnu_hash(table, name) : find_by_sysv_hash(table, name);
    return index == STN_UNDEF ? NULL : &table->symbols[index];
}

void *symbol_table_find(const struct symbol_table *table, const char *name)
{
    const ElfW(Sym) *symbol = symbol_table_entry(table, name);
    if (!symbol)
        return NULL;
    void *address = (void *)(table->bias + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

void *symbol_table_find_old(const struct symbol_table *table, const char *name)
{
    struct symbol_table old = *table;
    old.wants_old_versions = true;
    void *definition = symbol_table_find(&old, name);
    return definition ? definition : symbol_table_find(table, name);
}

static bool names_import(const struct symbol_table *table, const struct relocations *relocations,
                         import_test *test, void *context)
{
    for (size_t i = 0; relocations->first && i < relocations->count; i++) {
        const ElfW(Sym) *symbol = &table->symbols[ELF64_R_SYM(relocations->first[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && symbol->st_name &&
            test(table->strings + symbol->st_name, context))
            return true;
    }
    return false;
}

bool module_imports(const struct link_map *module, import_test *test, void *context)
{
    struct symbol_table table = symbol_table_of(module);
    return names_import(&table, &table.call_relocations, test, context) ||
           names_import(&table, &table.data_relocations, test, context);
}

bool module_defines(const struct link_map *module, const char *name)
{
    struct symbol_table table = symbol_table_of(module);
    return symbol_table_entry(&table, name);
}

bool module_needs(const struct link_map *module, const char *soname)
{
    const char *strings = symbol_table_of(module).strings;
    for (const ElfW(Dyn) *entry = module->l_ld; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && text_equals(strings + entry->d_un.d_val, soname))
            return true;
    return false;
}

int64_t module_thread_locals(const struct link_map *module)
{
    struct symbol_table table = symbol_table_of(module);
    for (size_t i = 0; table.data_relocations.first && i < table.data_relocations.count; i++) {
        const ElfW(Rela) *relocation = &table.data_relocations.first[i];
        uint32_t type = ELF64_R_TYPE(relocation->r_info);
        if ((type == R_X86_64_TPOFF64 || type == R_AARCH64_TLS_TPREL) &&
            ELF64_R_SYM(relocation->r_info) == STN_UNDEF)
            return *(const int64_t *)(table.bias + relocation->r_offset) - relocation->r_addend;
    }
    return 0;
}

bool is_c_library(const struct symbol_table *table)
{
    return text_after(table->soname, "libc.so");
}

void *c_library_symbol(const char *name)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        struct symbol_table table = symbol_table_of(module);
        void *definition = symbol_table_find(&table, name);
        if (definition || is_c_library(&table))
            return definition;
    }
    return NULL;
}
