#include "reader/symbols/symbol_table.h"

#include "reader/symbols/ranges.h"

struct function {
    const char *name;
    bool local, sized;
};

struct symbol_table {
    GArray *functions; /* struct function */
    GArray *ranges;    /* of indexes into `functions` */
};

static void add_section(struct symbol_table *table, const struct elf_file *file, const char *name)
{
    Elf_Scn *section = elf_file_section(file, name);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Shdr header;
    if (!data || !gelf_getshdr(section, &header))
        return;

    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        struct function function = {
            .name = elf_strptr(file->elf, header.sh_link, symbol.st_name),
            .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
            .sized = symbol.st_size != 0,
        };
        if (!function.name || !*function.name)
            continue;
        ranges_add(table->ranges, symbol.st_value, symbol.st_value + MAX(symbol.st_size, 1),
                   table->functions->len);
        g_array_append_val(table->functions, function);
    }
}

struct symbol_table *symbol_table_new(struct elf_file *const files[], size_t count)
{
    struct symbol_table *table = g_new(struct symbol_table, 1);
    table->functions = g_array_new(false, false, sizeof(struct function));
    table->ranges = ranges_new();
    for (size_t i = 0; i < count; i++) {
        if (files[i]) {
            add_section(table, files[i], ".symtab");
            add_section(table, files[i], ".dynsym");
        }
    }
    ranges_sort(table->ranges);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    g_array_unref(table->functions);
    g_array_unref(table->ranges);
    g_free(table);
}

/* Of strdup, __strdup and __GI___strdup, people know the first; of fopen and fopen64, too. */
static bool is_more_public(const struct function *a, const struct function *b)
{
    if (a->local != b->local)
        return b->local;
    size_t a_underscores = strspn(a->name, "_");
    size_t b_underscores = strspn(b->name, "_");
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores;
    size_t a_length = strcspn(a->name, "@");
    size_t b_length = strcspn(b->name, "@");
    return a_length != b_length ? a_length < b_length : strcmp(a->name, b->name) < 0;
}

static const struct function *function_of(const struct symbol_table *table,
                                          const struct range *range)
{
    return &g_array_index(table->functions, struct function, range->value);
}

static const char *best_alias(const struct symbol_table *table, const struct range *last,
                              uint64_t address)
{
    const struct range *first = (const struct range *)table->ranges->data;
    const struct function *best = function_of(table, last);
    for (const struct range *alias = last; alias > first && alias[-1].start == last->start;) {
        alias--;
        if (alias->end > address && is_more_public(function_of(table, alias), best))
            best = function_of(table, alias);
    }
    return best->name;
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *start)
{
    const struct range *range = ranges_find(table->ranges, address);
    if (range) {
        *start = range->start;
        return best_alias(table, range, address);
    }
    /* Assembly often leaves out a symbol's size. Its unwind data then says how far it goes. */
    range = *start ? ranges_find(table->ranges, *start) : NULL;
    if (range && range->start == *start && !function_of(table, range)->sized)
        return best_alias(table, range, *start);
    return NULL;
}
