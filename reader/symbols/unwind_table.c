#include "reader/symbols/unwind_table.h"

#include <dwarf.h>

/* .eh_frame_hdr, in the one form that linkers write. */
struct index_header {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
};

struct index_entry {
    int32_t function, description;
};

/* An FDE's length and CIE come before its function's start and size. */
enum { DESCRIPTION_START = 8 };

static uint64_t section_address(const struct elf_file *binary, const char *name)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_file_section(binary, name), &header) ? header.sh_addr : 0;
}

struct unwind_table unwind_table_read(const struct elf_file *binary)
{
    const Elf_Data *index = elf_file_section_data(binary, ".eh_frame_hdr");
    const Elf_Data *frames = elf_file_section_data(binary, ".eh_frame");
    struct index_header header;
    if (!index || !frames || index->d_size < sizeof header)
        return (struct unwind_table){0};
    memcpy(&header, index->d_buf, sizeof header);
    if (header.version != 1 || header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > (index->d_size - sizeof header) / sizeof(struct index_entry))
        return (struct unwind_table){0};
    return (struct unwind_table){
        .index = (const uint8_t *)index->d_buf + sizeof header,
        .count = header.count,
        .index_base = section_address(binary, ".eh_frame_hdr"),
        .frames = frames,
        .frames_address = section_address(binary, ".eh_frame"),
    };
}

static struct index_entry entry_at(const struct unwind_table *table, size_t position)
{
    struct index_entry entry;
    memcpy(&entry, table->index + position * sizeof entry, sizeof entry);
    return entry;
}

static bool read_frames(const struct unwind_table *table, uint64_t address, void *to, size_t size)
{
    uint64_t offset = address - table->frames_address;
    if (offset > table->frames->d_size || size > table->frames->d_size - offset)
        return false;
    memcpy(to, (const uint8_t *)table->frames->d_buf + offset, size);
    return true;
}

/* The index has already said where the function starts, so the FDE's encoding is the one that gives
 * that start again, and its CIE need not be read. */
static uint64_t function_size(const struct unwind_table *table, struct index_entry entry)
{
    uint64_t start = table->index_base + entry.function;
    uint64_t field = table->index_base + entry.description + DESCRIPTION_START;
    uint64_t wide[2];
    if (read_frames(table, field, wide, sizeof wide) &&
        (field + wide[0] == start || wide[0] == start))
        return wide[1];
    int32_t narrow[2];
    if (read_frames(table, field, narrow, sizeof narrow) &&
        (field + narrow[0] == start || (uint32_t)narrow[0] == start))
        return (uint32_t)narrow[1];
    return 0;
}

struct range unwind_table_entry(const struct unwind_table *table, size_t position)
{
    struct index_entry entry = entry_at(table, position);
    uint64_t start = table->index_base + entry.function;
    return (struct range){.start = start, .end = start + function_size(table, entry)};
}

struct range unwind_table_range(const struct unwind_table *table, uint64_t address)
{
    size_t first = 0;
    size_t end = table->count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (table->index_base + entry_at(table, middle).function <= address)
            first = middle + 1;
        else
            end = middle;
    }
    if (end == 0)
        return (struct range){0};
    struct range function = unwind_table_entry(table, end - 1);
    return address - function.start < function.end - function.start ? function : (struct range){0};
}
