#include "reader/symbols/allocator_text.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static Elf_Data *read_constants(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), ".rodata") == 0)
            return elf_getdata(section, NULL);
    return NULL;
}

/* The text is given in two parts so that tracereader itself does not hold it. */
static bool holds(const Elf_Data *constants, const char *start, const char *rest)
{
    g_autofree char *text = g_strconcat(start, rest, NULL);
    return memmem(constants->d_buf, constants->d_size, text, strlen(text));
}

const char *allocator_by_its_text(Elf *elf)
{
    const Elf_Data *constants = read_constants(elf);
    if (!constants || !constants->d_size)
        return NULL;
    if (holds(constants, "<jemalloc>: ", "Unsupported system page size"))
        return "jemalloc";
    /* Python has one since 3.13, but at most in place of pymalloc, which is a pool too. */
    if (holds(constants, "mimalloc: ", "warning: ") && !holds(constants, "PYTHON", "MALLOC"))
        return "mimalloc";
    return NULL;
}
