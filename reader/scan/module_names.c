#include "reader/scan/module_names.h"

#include <fcntl.h>

#include "reader/symbols/demangle.h"
#include "reader/symbols/search.h"
#include "reader/symbols/symbol_table.h"

enum { BINARY, DEBUG, EMBEDDED, FILE_COUNT };

struct variables {
    struct elf_file *files[FILE_COUNT]; /* each may be NULL */
    struct symbol_table *table;
};

struct module_names {
    struct trace *trace;
    GAsyncQueue *notes; /* never shown: the naming of frames has the same to say */
    struct search *search;
    GHashTable *variables; /* by module id */
    GArray *found;         /* struct function_symbol */
};

static void free_variables(void *data)
{
    struct variables *variables = data;
    symbol_table_free(variables->table);
    for (int i = 0; i < FILE_COUNT; i++)
        elf_file_close(variables->files[i]);
    g_free(variables);
}

struct module_names *module_names_new(struct trace *trace, const char *const *debug_folders)
{
    struct module_names *names = g_new0(struct module_names, 1);
    names->trace = trace;
    names->notes = g_async_queue_new_full(g_free);
    names->search = search_new(debug_folders, names->notes);
    names->variables = g_hash_table_new_full(NULL, NULL, NULL, free_variables);
    names->found = g_array_new(false, false, sizeof(struct function_symbol));
    return names;
}

void module_names_free(struct module_names *names)
{
    g_array_unref(names->found);
    g_hash_table_unref(names->variables);
    search_free(names->search);
    g_async_queue_unref(names->notes);
    g_free(names);
}

uint32_t module_names_id(struct module_names *names, const struct loaded_module *module)
{
    return trace_intern_module(
        names->trace, &(struct module){.path = module->path, .build_id = module->build_id});
}

int module_names_open(struct module_names *names, const struct loaded_module *module)
{
    struct module_files files =
        search_module(names->search, trace_module(names->trace, module_names_id(names, module)));
    int fd = files.binary ? fcntl(files.binary->descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    struct elf_file *all[] = {files.binary, files.debug, files.embedded, files.shared};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        elf_file_close(all[i]);
    return fd;
}

static const struct variables *variables_of(struct module_names *names, uint32_t id)
{
    struct variables *variables = g_hash_table_lookup(names->variables, GUINT_TO_POINTER(id));
    if (variables)
        return variables;
    struct module_files found = search_module(names->search, trace_module(names->trace, id));
    elf_file_close(found.shared);
    variables = g_new(struct variables, 1);
    *variables = (struct variables){.files = {found.binary, found.debug, found.embedded}};
    variables->table = symbol_table_of_variables(variables->files, FILE_COUNT);
    for (int i = 0; i < FILE_COUNT; i++)
        elf_file_detach(variables->files[i]);
    g_hash_table_insert(names->variables, GUINT_TO_POINTER(id), variables);
    return variables;
}

struct variable module_names_variable(struct module_names *names, uint32_t module, uint64_t offset,
                                      bool is_thread_local)
{
    uint64_t base = is_thread_local ? THREAD_LOCAL_ADDRESSES : 0, start = 0;
    g_array_set_size(names->found, 0);
    symbol_table_find(variables_of(names, module)->table, base + offset, &start, names->found);
    if (!names->found->len)
        return (struct variable){NULL, offset};
    return (struct variable){g_array_index(names->found, struct function_symbol, 0).name,
                             start - base};
}

char *variable_name(struct variable variable)
{
    g_autofree char *readable = readable_name(variable.symbol);
    GString *plain = g_string_new(readable);
    g_string_replace(plain, "[abi:cxx11]", "", 0);
    char *name = g_string_free(plain, false);
    /* Compilers number a function's static variables. */
    char *dot = strrchr(name, '.');
    if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    return name;
}
