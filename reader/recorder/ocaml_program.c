#include "reader/recorder/ocaml_program.h"

#include <string.h>

#include "reader/base/descriptor.h"
#include "reader/symbols/elf_file.h"

enum { SCRIPT_START_SIZE = 256 };

static bool is_bytecode(const char *path)
{
    char start[SCRIPT_START_SIZE] = "";
    read_file_start(path, start, sizeof start - 1);
    return g_str_has_prefix(start, "#!") && strstr(start, "ocaml");
}

/* Symbols may be stripped, but the name of the variable that the runtime reads is not. */
static bool holds_runtime(const struct elf_file *file)
{
    static const char variable[] = "OCAML_RUNTIME_EVENTS_START";
    const Elf_Data *constants = elf_file_section_data(file, ".rodata");
    return constants && constants->d_buf &&
           memmem(constants->d_buf, constants->d_size, variable, sizeof variable);
}

bool program_is_ocaml(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    struct elf_file *file = path ? elf_file_open(path) : NULL;
    bool is_ocaml = file ? holds_runtime(file) : path && is_bytecode(path);
    elf_file_close(file);
    return is_ocaml;
}
