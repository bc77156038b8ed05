#include "reader/symbols/result_types.h"

#include <dwarf.h>
#include <stdbool.h>

/* Without typedefs and qualifiers. False for `void`. */
static bool type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static bool is_pointer(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type;
}

static bool is_number_below(Dwarf_Die *type, int size)
{
    return (dwarf_tag(type) == DW_TAG_base_type || dwarf_tag(type) == DW_TAG_enumeration_type) &&
           dwarf_bytesize(type) < size;
}

/* With -g1 there are no types at all, so only a parameter's type shows that `void` is meant. */
static enum result_type judge_parameters(Dwarf_Die *function)
{
    enum result_type result = RESULT_UNKNOWN;
    Dwarf_Die child, type;
    if (dwarf_child(function, &child) != 0)
        return result;
    do {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || !type_of(&child, &type))
            continue;
        if (is_pointer(&type) && type_of(&type, &type) && is_pointer(&type))
            return RESULT_UNKNOWN; /* it may store one there, or only read */
        result = RESULT_NO_POINTER;
    } while (dwarf_siblingof(&child, &child) == 0);
    return result;
}

enum result_type result_type_of(Dwarf_Die *function)
{
    /* An inlined or specialised copy may lack parameters. */
    Dwarf_Attribute attribute;
    Dwarf_Die origin, type;
    if (dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin))
        function = &origin;
    if (!type_of(function, &type) || is_number_below(&type, sizeof(void *)))
        return judge_parameters(function);
    if (!is_pointer(&type))
        return RESULT_UNKNOWN; /* a wide number or a structure may hold one, or not */
    return !type_of(&type, &type) || is_number_below(&type, 2) ? RESULT_RAW_MEMORY : RESULT_POINTER;
}
