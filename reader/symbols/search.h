/* Finds the files that describe a module. Each is checked to belong to the build that ran. */
#pragma once

#include "reader/model/code.h"
#include "reader/symbols/elf_file.h"

struct search;

/* Each may be NULL. The caller closes them. */
struct module_files {
    struct elf_file *binary;   /* the file that ran, or a copy */
    struct elf_file *debug;    /* a file with more to tell than `binary` */
    struct elf_file *embedded; /* the binary's MiniDebugInfo */
    struct elf_file *shared;   /* DWARF that dwz moved out, to share between modules */
    bool dwarf_was_not_saved;  /* its sections are listed, but are zeros */
};

/* `folders` ends with NULL, or is NULL. Lines for the user are pushed to `notes`. */
struct search *search_new(const char *const *folders, GAsyncQueue *notes);
void search_free(struct search *search);

/* Keeps it to the files of this machine. */
void search_ask_no_servers(struct search *search);

struct module_files search_module(struct search *search, const struct module *module);

/* The one of `files` that has DWARF, or NULL. */
struct elf_file *module_files_dwarf(const struct module_files *files);
