#include "reader/symbols/line_sequences.h"

#include <dwarf.h>

#include "reader/symbols/ranges.h"

static bool is_linked_by_mold(const struct elf_file *file)
{
    Elf_Data *tools = elf_file_section_data(file, ".comment");
    return tools && memmem(tools->d_buf, tools->d_size, "mold ", strlen("mold "));
}

/* Having libdw run every unit's line program would take minutes and gigabytes on a large file. So
 * this only looks for the instruction that starts a sequence; the rows then confirm what it finds.
 */
static void add_starts(GArray *starts, const Elf_Data *section, Dwarf_Die *unit)
{
    static const uint8_t set_address[] = {0, 1 + sizeof(uint64_t), DW_LNE_set_address};
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    uint32_t length; /* all ones in 64-bit DWARF, which then has the search run to the end */
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0 ||
        offset > section->d_size || section->d_size - offset < sizeof length)
        return;
    const uint8_t *at = (const uint8_t *)section->d_buf + offset;
    memcpy(&length, at, sizeof length);
    const uint8_t *end = at + MIN(sizeof length + length, section->d_size - offset);

    uint64_t address;
    while ((at = memmem(at, end - at, set_address, sizeof set_address)) &&
           (size_t)(end - at) >= sizeof set_address + sizeof address) {
        at += sizeof set_address;
        memcpy(&address, at, sizeof address);
        if (address)
            ranges_add(starts, address, address + 1, dwarf_dieoffset(unit));
    }
}

GArray *line_sequence_starts(const struct elf_file *file, Dwarf *dwarf)
{
    GArray *starts = ranges_new();
    Elf_Data *section = is_linked_by_mold(file) ? elf_file_section_data(file, ".debug_line") : NULL;
    Dwarf_Die entry;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         section && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_starts(starts, section, &entry);
    ranges_sort(starts);
    return starts;
}

struct row {
    Dwarf_Line *line; /* NULL past the last */
    Dwarf_Addr address;
    bool ends_sequence;
};

static struct row row_at(Dwarf_Lines *rows, size_t index)
{
    struct row row = {.line = dwarf_onesrcline(rows, index)};
    dwarf_lineaddr(row.line, &row.address);
    dwarf_lineendsequence(row.line, &row.ends_sequence);
    return row;
}

/* libdw sorts a unit's rows by address, with the ends of sequences first. */
static size_t find_first_row(Dwarf_Die *unit, uint64_t start, Dwarf_Lines **rows)
{
    size_t first = 0, end = 0;
    if (dwarf_getsrclines(unit, rows, &end) != 0)
        *rows = NULL;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        struct row row = row_at(*rows, middle);
        if (row.address < start || (row.address == start && row.ends_sequence))
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const char *line_sequence_file(Dwarf_Die *unit, uint64_t start)
{
    Dwarf_Lines *rows;
    size_t first = find_first_row(unit, start, &rows);
    return dwarf_linesrc(dwarf_onesrcline(rows, first), NULL, NULL);
}

unsigned line_sequence_count(Dwarf_Die *unit, uint64_t start, uint64_t *end)
{
    Dwarf_Lines *rows;
    size_t index = find_first_row(unit, start, &rows);
    struct row row = row_at(rows, index);
    if (row.address != start)
        return 0;
    while (row.line && !row.ends_sequence)
        row = row_at(rows, ++index);
    unsigned count = 0;
    for (*end = row.address; row.ends_sequence && row.address == *end; row = row_at(rows, ++index))
        count++;
    return count;
}

/* dwarf_decl_file() aborts on an entry of a split unit, at least in libdw 0.188. */
static const char *declaring_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) !=
            0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number, NULL, NULL);
}

/* How many lines `row` is below the function's declaration, or UINT_MAX if it is not. A split unit
 * has a table of files of its own, in which folders may be spelt differently. */
static unsigned lines_below(Dwarf_Line *row, Dwarf_Die *function)
{
    const char *file = dwarf_linesrc(row, NULL, NULL), *home = declaring_file(function);
    int line, declared;
    if (!file || dwarf_lineno(row, &line) != 0 || dwarf_decl_line(function, &declared) != 0 ||
        line < declared || (home && !g_str_equal(basename(file), basename(home))))
        return UINT_MAX;
    return (unsigned)line - declared;
}

bool line_sequence_may_open(Dwarf_Die *unit, uint64_t start, Dwarf_Die *function,
                            const GArray *rivals)
{
    if (!dwarf_hasattr_integrate(function, DW_AT_decl_line))
        return true; /* as for gcc's lambdas */
    Dwarf_Lines *rows;
    for (size_t i = find_first_row(unit, start, &rows); row_at(rows, i).address == start; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        unsigned distance = lines_below(row, function);
        bool is_nearest = distance != UINT_MAX;
        for (guint k = 0; is_nearest && k < rivals->len; k++)
            is_nearest = lines_below(row, &g_array_index(rivals, Dwarf_Die, k)) >= distance;
        if (is_nearest)
            return true;
    }
    return false;
}
