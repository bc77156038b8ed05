#include "reader/symbols/symbol_table.h"

#include "reader/base/order.h"

struct symbol_table {
    bool has_variables; /* in place of functions */
    GArray *functions;  /* struct function_symbol */
    GArray *ranges;     /* of indexes into `functions` */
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
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        bool is_wanted =
            table->has_variables ? type == STT_OBJECT || type == STT_TLS : type == STT_FUNC;
        if (!is_wanted || symbol.st_shndx == SHN_UNDEF)
            continue;
        symbol.st_value += type == STT_TLS ? THREAD_LOCAL_ADDRESSES : 0;
        struct function_symbol function = {
            .name = elf_strptr(file->elf, header.sh_link, symbol.st_name),
            .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
            .weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK,
            .sized = symbol.st_size != 0,
        };
        if (!function.name || !*function.name)
            continue;
        ranges_add(table->ranges, symbol.st_value, symbol.st_value + MAX(symbol.st_size, 1),
                   table->functions->len);
        g_array_append_val(table->functions, function);
    }
}

static struct symbol_table *new_table(struct elf_file *const files[], size_t count,
                                      bool has_variables)
{
    struct symbol_table *table = g_new(struct symbol_table, 1);
    table->has_variables = has_variables;
    table->functions = g_array_new(false, false, sizeof(struct function_symbol));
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

struct symbol_table *symbol_table_new(struct elf_file *const files[], size_t count)
{
    return new_table(files, count, false);
}

struct symbol_table *symbol_table_of_variables(struct elf_file *const files[], size_t count)
{
    return new_table(files, count, true);
}

void symbol_table_free(struct symbol_table *table)
{
    g_array_unref(table->functions);
    g_array_unref(table->ranges);
    g_free(table);
}

/* Of strdup, __strdup and __GI___strdup, people know the first; of fopen and fopen64, too. */
static int most_public_first(const void *left, const void *right)
{
    const struct function_symbol *a = left;
    const struct function_symbol *b = right;
    if (a->local != b->local)
        return a->local - b->local;
    int order = larger_first(strspn(b->name, "_"), strspn(a->name, "_"));
    if (!order)
        order = larger_first(strcspn(b->name, "@"), strcspn(a->name, "@"));
    return order ? order : strcmp(a->name, b->name);
}

const GArray *symbol_table_ranges(const struct symbol_table *table)
{
    return table->ranges;
}

const struct function_symbol *symbol_table_symbol(const struct symbol_table *table,
                                                  const struct range *range)
{
    return &g_array_index(table->functions, struct function_symbol, range->value);
}

void symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *start,
                       GArray *symbols)
{
    const struct range *range = ranges_find(table->ranges, address);
    if (!range) {
        /* Assembly often leaves out a symbol's size. Its unwind data then says how far it goes. */
        address = *start;
        range = address ? ranges_find(table->ranges, address) : NULL;
        if (!range || range->start != address || symbol_table_symbol(table, range)->sized)
            return;
    }
    *start = range->start;
    for (; range && range->start == *start; range = ranges_find_next(table->ranges, address, range))
        g_array_append_vals(symbols, symbol_table_symbol(table, range), 1);
    g_array_sort(symbols, most_public_first);
}
