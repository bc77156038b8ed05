#include "preload/stacks/hotspot.h"

#include "preload/loader/lookup.h"
#include "preload/system/text.h"

bool module_is_hotspot(const struct link_map *module)
{
    return module_defines(module, "gHotSpotVMStructs");
}

static uintptr_t word_at(uintptr_t address)
{
    return address ? *(const uintptr_t *)address : 0;
}

/* The tables' own layout is exported too, as a variable for each offset. */
static uintptr_t exported(const struct symbol_table *table, const char *name)
{
    return word_at((uintptr_t)symbol_table_find(table, name));
}

/* It was renamed in JDK 11. */
static bool is_option_type(const char *type)
{
    return text_equals(type, "JVMFlag") || text_equals(type, "Flag");
}

static uintptr_t option_size(const struct symbol_table *table)
{
    uintptr_t stride = exported(table, "gHotSpotVMTypeEntryArrayStride");
    uintptr_t type_name = exported(table, "gHotSpotVMTypeEntryTypeNameOffset");
    for (uintptr_t entry = exported(table, "gHotSpotVMTypes");
         stride && entry && word_at(entry + type_name); entry += stride)
        if (is_option_type((const char *)word_at(entry + type_name)))
            return word_at(entry + exported(table, "gHotSpotVMTypeEntrySizeOffset"));
    return 0;
}

struct options {
    uintptr_t first, count;
    uintptr_t name_offset, value_offset;
};

static struct options find_options(const struct symbol_table *table)
{
    uintptr_t stride = exported(table, "gHotSpotVMStructEntryArrayStride");
    uintptr_t type_name = exported(table, "gHotSpotVMStructEntryTypeNameOffset");
    uintptr_t field_name = exported(table, "gHotSpotVMStructEntryFieldNameOffset");
    uintptr_t offset = exported(table, "gHotSpotVMStructEntryOffsetOffset");
    uintptr_t address = exported(table, "gHotSpotVMStructEntryAddressOffset");
    struct options options = {0};
    for (uintptr_t entry = exported(table, "gHotSpotVMStructs");
         stride && entry && word_at(entry + type_name); entry += stride) {
        if (!is_option_type((const char *)word_at(entry + type_name)))
            continue;
        const char *field = (const char *)word_at(entry + field_name);
        if (text_equals(field, "flags"))
            options.first = word_at(word_at(entry + address));
        else if (text_equals(field, "numFlags"))
            options.count = word_at(word_at(entry + address));
        else if (text_equals(field, "_name"))
            options.name_offset = word_at(entry + offset);
        else if (text_equals(field, "_addr"))
            options.value_offset = word_at(entry + offset);
    }
    return options;
}

bool hotspot_option_is_on(const struct link_map *module, const char *name)
{
    struct symbol_table table = symbol_table_of(module);
    struct options options = find_options(&table);
    uintptr_t size = option_size(&table);
    if (!size || !options.first || options.name_offset == options.value_offset)
        return false;
    for (uintptr_t i = 0; i < options.count; i++) {
        uintptr_t option = options.first + i * size;
        const char *its_name = (const char *)word_at(option + options.name_offset);
        if (its_name && text_equals(its_name, name))
            return *(const bool *)word_at(option + options.value_offset);
    }
    return false;
}
