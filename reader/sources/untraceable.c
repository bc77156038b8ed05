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
