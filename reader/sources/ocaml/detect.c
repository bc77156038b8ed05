#include "reader/sources/ocaml/detect.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { SCRIPT_START_SIZE = 256 };

static bool is_bytecode(int fd)
{
    char start[SCRIPT_START_SIZE] = "";
    return pread(fd, start, sizeof start - 1, 0) > 0 && g_str_has_prefix(start, "#!") &&
           strstr(start, "ocaml");
}

/* Symbols may be stripped, but the name of the variable that the runtime reads is not. */
static bool holds_runtime(Elf *elf)
{
    static const char variable[] = "OCAML_RUNTIME_EVENTS_START";
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            g_strcmp0(elf_strptr(elf, names, header.sh_name), ".rodata") != 0)
            continue;
        const Elf_Data *constants = elf_rawdata(section, NULL);
        return constants && constants->d_buf &&
               memmem(constants->d_buf, constants->d_size, variable, sizeof variable);
    }
    return false;
}

bool program_is_ocaml(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool is_ocaml = elf_kind(elf) == ELF_K_ELF ? holds_runtime(elf) : is_bytecode(fd);
    elf_end(elf);
    close(fd);
    return is_ocaml;
}
