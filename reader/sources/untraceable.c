#include "reader/sources/untraceable.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_INTERPRETERS = 4, SCRIPT_LINE_SIZE = 256 };

static bool has_loader(Elf *elf)
{
    size_t count = 0;
    GElf_Phdr header;
    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++)
        if (gelf_getphdr(elf, (int)i, &header) && header.p_type == PT_INTERP)
            return true;
    return false;
}

static const char *reason_in_elf(int fd, const struct stat *status)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const char *reason = NULL;
    if (elf_kind(elf) != ELF_K_ELF)
        reason = NULL;
    else if (!has_loader(elf))
        reason = "it is statically linked, so it ignores LD_PRELOAD";
    else if (gelf_getclass(elf) != ELFCLASS64)
        reason = "it is a 32-bit program, and libtrace.so is a 64-bit library";
    else if (status->st_mode & (S_ISUID | S_ISGID))
        reason = "it is setuid or setgid, so the loader ignores LD_PRELOAD";
    else if (fgetxattr(fd, "security.capability", NULL, 0) > 0)
        reason = "it has file capabilities, so the loader ignores LD_PRELOAD";
    elf_end(elf);
    return reason;
}

static const char *reason_in_file(const char *path, int interpreters_left)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return status.st_mode & (S_ISUID | S_ISGID)
                   ? "it is setuid or setgid, so the loader ignores LD_PRELOAD"
                   : NULL;

    char line[SCRIPT_LINE_SIZE] = "";
    bool is_script = pread(fd, line, sizeof line - 1, 0) > 2 && g_str_has_prefix(line, "#!");
    const char *reason = is_script ? NULL : reason_in_elf(fd, &status);
    close(fd);
    if (!is_script || interpreters_left == 0)
        return reason;

    char *interpreter = g_strchug(line + 2);
    interpreter[strcspn(interpreter, " \t\r\n")] = '\0';
    return reason_in_file(interpreter, interpreters_left - 1);
}

const char *untraceable_reason(const char *path)
{
    if (strchr(path, '/'))
        return reason_in_file(path, MAX_INTERPRETERS);
    g_autofree char *found = *path ? g_find_program_in_path(path) : NULL;
    return found ? reason_in_file(found, MAX_INTERPRETERS) : NULL;
}

static bool defines_an_allocator(Elf *elf, Elf_Scn *section, size_t names)
{
    static const char *const marks[] = {
        "je_malloc",      "je_mallocx", "_rjem_malloc", "_rjem_mallocx", "_mi_malloc_generic",
        "tc_malloc_size", NULL};
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        bool is_function = symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        const char *name = is_function ? elf_strptr(elf, names, symbol.st_name) : NULL;
        if (name && g_strv_contains(marks, name))
            return true;
    }
    return false;
}

static bool file_has_allocator(const char *path)
{
    int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool has_one = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !has_one && (section = elf_nextscn(elf, section));)
        has_one = gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB &&
                  defines_an_allocator(elf, section, header.sh_link);
    elf_end(elf);
    close(fd);
    return has_one;
}

bool has_linked_allocator(const char *path)
{
    static GMutex lock;
    static GHashTable *answers;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!answers)
        answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!g_hash_table_contains(answers, path))
        g_hash_table_insert(answers, g_strdup(path), GINT_TO_POINTER(file_has_allocator(path)));
    return g_hash_table_lookup(answers, path) != NULL;
}
