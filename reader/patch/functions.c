#include "reader/patch/functions.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/symbols/search.h"

struct functions *functions_new(void)
{
    struct functions *functions = g_new(struct functions, 1);
    *functions =
        (struct functions){g_ptr_array_new_with_free_func(g_free),
                           g_hash_table_new(g_str_hash, g_str_equal), g_string_chunk_new(64 << 10)};
    return functions;
}

void functions_free(struct functions *functions)
{
    if (!functions)
        return;
    g_ptr_array_unref(functions->all);
    g_hash_table_unref(functions->by_name);
    g_string_chunk_free(functions->names);
    g_free(functions);
}

void functions_add(struct functions *functions, const Elf64_Sym *symbols, size_t count,
                   const char *strings, size_t strings_size, uint64_t bias)
{
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
        int type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
            symbol->st_name >= strings_size)
            continue;
        const char *name = strings + symbol->st_name;
        struct function *function = g_new(struct function, 1);
        *function = (struct function){
            g_string_chunk_insert_len(functions->names, name,
                                      (gssize)strnlen(name, strings_size - symbol->st_name)),
            bias + symbol->st_value, symbol->st_size, type == STT_GNU_IFUNC};
        g_ptr_array_add(functions->all, function);
        if (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL ||
            !function_named(functions, function->name))
            g_hash_table_replace(functions->by_name, (char *)function->name, function);
    }
}

static bool add_table(struct functions *functions, const struct elf_file *file, const char *table,
                      const char *names, uint64_t bias)
{
    if (!file || gelf_getclass(file->elf) != ELFCLASS64)
        return false;
    const Elf_Data *symbols = elf_file_section_data(file, table);
    const Elf_Data *strings = elf_file_section_data(file, names);
    if (symbols && strings)
        functions_add(functions, symbols->d_buf, symbols->d_size / sizeof(Elf64_Sym),
                      strings->d_buf, strings->d_size, bias);
    return symbols && strings;
}

void functions_add_file(struct functions *functions, const struct elf_file *file, const char *path,
                        const char *root, uint64_t bias)
{
    if (add_table(functions, file, ".symtab", ".strtab", bias))
        return;
    add_table(functions, file, ".dynsym", ".dynstr", bias);

    g_autoptr(GAsyncQueue) unwanted_notes = g_async_queue_new_full(g_free);
    struct search *search = search_new(NULL, unwanted_notes);
    /* A program is waiting for this. */
    search_ask_no_servers(search);
    struct module_files found = search_module(search, &(struct module){
                                                          .path = path,
                                                          .build_id = file->build_id,
                                                          .file_size = file->size,
                                                          .file_mtime_ns = file->mtime_ns,
                                                          .root = root,
                                                      });
    if (!add_table(functions, found.debug, ".symtab", ".strtab", bias))
        add_table(functions, found.embedded, ".symtab", ".strtab", bias);
    struct elf_file *const opened[] = {found.binary, found.debug, found.embedded, found.shared};
    for (size_t i = 0; i < G_N_ELEMENTS(opened); i++)
        elf_file_close(opened[i]);
    search_free(search);
}

const struct function *function_named(const struct functions *functions, const char *name)
{
    return g_hash_table_lookup(functions->by_name, name);
}

const struct function *function_at(const struct functions *functions, uint64_t address)
{
    for (guint i = 0; i < functions->all->len; i++)
        if (function_contains(functions->all->pdata[i], address))
            return functions->all->pdata[i];
    return NULL;
}

size_t function_room(const struct functions *functions, const struct function *function,
                     size_t most)
{
    FOR_EACH_POINTER (const struct function, other, functions->all) {
        uint64_t distance = other->address - function->address;
        most = distance > 0 && distance < most ? distance : most;
    }
    return most;
}
