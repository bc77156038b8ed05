#include "reader/sources/untraceable.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "reader/base/text.h"
#include "reader/symbols/allocator_text.h"

enum { MAX_INTERPRETERS = 4, SCRIPT_LINE_SIZE = 256 };

static bool find_loader(Elf *elf, GElf_Phdr *header)
{
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++)
        if (gelf_getphdr(elf, (int)i, header) && header->p_type == PT_INTERP)
            return true;
    return false;
}

static bool has_loader(Elf *elf)
{
    return find_loader(elf, &(GElf_Phdr){0});
}

/* NULL if it has no section of that type. `names` gets the section of its strings. */
static Elf_Data *find_table(Elf *elf, unsigned type, size_t *names)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == type) {
            *names = header.sh_link;
            return elf_getdata(section, NULL);
        }
    }
    return NULL;
}

static bool defines_any(Elf *elf, unsigned table, const char *const *functions)
{
    size_t names;
    Elf_Data *symbols = find_table(elf, table, &names);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        bool is_function = symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        const char *name = is_function ? elf_strptr(elf, names, symbol.st_name) : NULL;
        if (name && g_strv_contains(functions, name))
            return true;
    }
    return false;
}

static bool has_musls_loader(Elf *elf)
{
    GElf_Phdr header;
    Elf_Data *path = find_loader(elf, &header) ? elf_getdata_rawchunk(elf, (int64_t)header.p_offset,
                                                                      header.p_filesz, ELF_T_BYTE)
                                               : NULL;
    return path && memmem(path->d_buf, path->d_size, "ld-musl", strlen("ld-musl"));
}

static const char *reason_in_elf(int fd, const struct stat *status)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    static const char *const loaders_own[] = {"_dl_debug_state", NULL};
    const char *reason = NULL;
    if (elf_kind(elf) != ELF_K_ELF)
        reason = NULL;
    else if (!has_loader(elf) && defines_any(elf, SHT_DYNSYM, loaders_own))
        reason = "it is the dynamic loader, and started no program that loads libraries";
    else if (!has_loader(elf))
        reason = "it is statically linked, so it ignores LD_PRELOAD";
    else if (has_musls_loader(elf))
        reason = "its C library is musl, which cannot load libtrace.so";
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

typedef bool elf_test(Elf *elf);

/* Mapping is quicker, but raises SIGBUS if the file is overwritten, as a small plugin may be. */
enum { LARGEST_READ = 16 << 20 };

/* GLib has g_autofd only since 2.76. */
#define CLOSED_AT_RETURN __attribute__((cleanup(close_if_open)))

static void close_if_open(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static int open_if_regular(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                                     : -1;
}

static bool file_passes(int fd, elf_test *test)
{
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    bool is_large = lseek(fd, 0, SEEK_END) > LARGEST_READ;
    Elf *elf = elf_begin(fd, is_large ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
    bool passes = elf_kind(elf) == ELF_K_ELF && test(elf);
    elf_end(elf);
    return passes;
}

static bool is_static(Elf *elf)
{
    return !has_loader(elf);
}

/* Any other library may start a program for it. */
static bool needs_only_runtimes(Elf *elf)
{
    static const char *const runtimes[] = {
        "libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libpthread.so.0",
        /* Those of coreutils and grep. */
        "libselinux.so.1", "libpcre2-8.so.0", "libacl.so.1", "libattr.so.1", "libcap.so.2", NULL};
    size_t names;
    Elf_Data *entries = find_table(elf, SHT_DYNAMIC, &names);
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, names, entry.d_un.d_val) : NULL;
        if (name && !g_strv_contains(runtimes, name) && !g_str_has_prefix(name, "ld-linux"))
            return false;
    }
    return entries != NULL;
}

static bool starts_no_program(Elf *elf)
{
    static const char *const means[] = {"exec",   "fexecve", "posix_spawn", "pidfd_spawn",
                                        "system", "popen",   "wordexp",     "syscall",
                                        "dlopen", "dlmopen", "dlsym",       "dlvsym"};
    size_t names;
    Elf_Data *symbols = find_table(elf, SHT_DYNSYM, &names);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        const char *name =
            symbol.st_shndx == SHN_UNDEF ? elf_strptr(elf, names, symbol.st_name) : NULL;
        for (size_t m = 0; name && m < G_N_ELEMENTS(means); m++)
            if (g_str_has_prefix(name, means[m]))
                return false;
    }
    return symbols && has_loader(elf) && needs_only_runtimes(elf);
}

char *only_untraced_executable(const char *path, bool was_given_preload)
{
    g_autofree char *found = *path ? g_find_program_in_path(path) : NULL;
    /* It is static, and Python's ctypes runs it with an empty environment. */
    bool is_ldconfig = found && g_str_has_suffix(found, "/sbin/ldconfig");
    CLOSED_AT_RETURN int fd = found ? open_if_regular(found) : -1;
    bool hides_none = is_ldconfig || file_passes(fd, starts_no_program) ||
                      (was_given_preload && file_passes(fd, is_static));
    return hides_none ? realpath(found, NULL) : NULL;
}

static bool exports_cgo(Elf *elf)
{
    return defines_any(elf, SHT_DYNSYM,
                       (const char *const[]){"_cgo_topofstack", "crosscall2", NULL});
}

bool is_cgo_program(const char *path)
{
    CLOSED_AT_RETURN int fd = open_if_regular(path);
    return file_passes(fd, exports_cgo);
}

/* Go's linker drops unused functions, and its table of their names outlasts stripping. */
static bool lacks_go_exec(Elf *elf)
{
    static const char name[] = "syscall.forkExec";
    size_t size;
    const char *bytes = exports_cgo(elf) ? elf_rawfile(elf, &size) : NULL;
    return bytes && !memmem(bytes, size, name, sizeof name);
}

bool is_go_without_exec(const char *path)
{
    CLOSED_AT_RETURN int fd = open_if_regular(path);
    return file_passes(fd, lacks_go_exec);
}

static bool defines_an_allocator(Elf *elf)
{
    static const char *const marks[] = {"je_malloc",     "je_mallocx",     "_rjem_malloc",
                                        "_rjem_mallocx", "tc_malloc_size", NULL};
    return defines_any(elf, SHT_SYMTAB, marks) || allocator_by_its_text(elf);
}

static bool file_has_allocator(int fd)
{
    static GMutex lock;
    static GHashTable *answers;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!answers)
        answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct stat file = {0};
    fstat(fd, &file);
    g_autofree char *identity = g_strdup_printf("%ju %ju %jd", (uintmax_t)file.st_dev,
                                                (uintmax_t)file.st_ino, (intmax_t)file.st_ctime);
    if (!g_hash_table_contains(answers, identity))
        g_hash_table_insert(answers, g_strdup(identity),
                            GINT_TO_POINTER(file_passes(fd, defines_an_allocator)));
    return g_hash_table_lookup(answers, identity) != NULL;
}

bool has_linked_allocator(const char *path)
{
    CLOSED_AT_RETURN int fd = open_if_regular(path);
    return file_has_allocator(fd);
}

static bool exports_hooked_names(Elf *elf)
{
    static const char *const names[] = {"malloc", "mallocx", "mi_malloc", "tc_malloc", NULL};
    return defines_any(elf, SHT_DYNSYM, names);
}

/* A copy may have any file name. */
static bool has_allocators_soname(Elf *elf)
{
    size_t names;
    Elf_Data *entries = find_table(elf, SHT_DYNAMIC, &names);
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return is_named_as_allocator(elf_strptr(elf, names, entry.d_un.d_val) ?: "");
    return false;
}

bool is_named_as_allocator(const char *path)
{
    return g_regex_match_simple("(je|mi|tc)malloc", path_last_component(path), 0, 0);
}

/* Only its name tells an allocator's library from one that has code of its own beside that. */
enum private_allocator private_allocator_in(const char *path)
{
    CLOSED_AT_RETURN int fd = open_if_regular(path);
    if (fd < 0)
        return PRIVATE_ALLOCATOR_UNKNOWN;
    if (!file_has_allocator(fd))
        return PRIVATE_ALLOCATOR_NONE;
    bool is_named_so = is_named_as_allocator(path) || file_passes(fd, has_allocators_soname);
    return is_named_so && file_passes(fd, exports_hooked_names) ? PRIVATE_ALLOCATOR_NONE
                                                                : PRIVATE_ALLOCATOR_FOUND;
}
