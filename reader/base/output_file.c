#include "reader/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/error.h"

enum { CREATE = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC };

/* /dev/null is often both, and nothing can be mixed up there. */
static bool is_stdout(const struct stat *status)
{
    struct stat out;
    return !S_ISCHR(status->st_mode) && fstat(STDOUT_FILENO, &out) == 0 &&
           out.st_dev == status->st_dev && out.st_ino == status->st_ino;
}

/* The lock lasts until `fd` is closed. Where the file system has none, nothing can be known. */
static bool lock(int fd, int operation, const char *name, GError **error)
{
    return flock(fd, operation | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           fail(error, "cannot write %s: another command is writing it; choose another name", name);
}

/* Replacing a file that is being written would throw away all that goes into it. */
static bool may_replace(const char *path, const char *name, GError **error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool is_free = lock(fd, LOCK_SH, name, error);
    close(fd);
    return is_free;
}

/* Takes over `fd`, which is negative if opening failed. */
static bool adopt(struct output_file *file, int fd, const char *name, const char *created,
                  GError **error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_to(error, "write", name);
    if (isatty(fd)) {
        close(fd);
        return fail(error, "%s is a terminal: redirect it, or give -o FILE", name);
    }
    if (S_ISREG(status.st_mode) && !is_stdout(&status) && !lock(fd, LOCK_EX, name, error)) {
        close(fd);
        return false;
    }
    *file = (struct output_file){.fd = fd,
                                 .name = g_strdup(name),
                                 .is_stdout = is_stdout(&status),
                                 .created = g_strdup(created)};
    return true;
}

static mode_t mode_after(const struct stat *old, enum output_mode mode)
{
    return mode == OUTPUT_PRIVATE && old->st_mode & S_IROTH ? mode : old->st_mode & ACCESSPERMS;
}

bool output_file_open(struct output_file *file, const char *path, enum output_mode mode,
                      GError **error)
{
    if (g_str_equal(path, "-"))
        return adopt(file, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "stdout", NULL, error);
    int fd = open(path, CREATE, mode);
    if (fd >= 0 || errno != EEXIST)
        return adopt(file, fd, path, path, error);
    fd = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, mode);
    if (!adopt(file, fd, path, NULL, error))
        return false;
    struct stat old;
    if (!file->is_stdout && fstat(fd, &old) == 0 && S_ISREG(old.st_mode))
        file->new_mode = mode_after(&old, mode);
    return true;
}

bool output_file_empty(struct output_file *file, GError **error)
{
    if (file->new_mode)
        fchmod(file->fd, file->new_mode);
    /* EINVAL is the answer of a pipe or a device. */
    return file->is_stdout || ftruncate(file->fd, 0) == 0 || errno == EINVAL ||
           fail_to(error, "write", file->name);
}

bool output_file_open_new(struct output_file *file, const char *stem, const char *extension,
                          enum output_mode mode, GError **error)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *path = number == 1 ? g_strdup_printf("%s.%s", stem, extension)
                                            : g_strdup_printf("%s-%u.%s", stem, number, extension);
        int fd = open(path, CREATE, mode);
        if (fd >= 0 || errno != EEXIST)
            return adopt(file, fd, path, path, error);
    }
}

bool output_file_open_replacement(struct output_file *file, const char *path, enum output_mode mode,
                                  GError **error)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (g_str_equal(path, "-") || (exists && (!S_ISREG(old.st_mode) || is_stdout(&old))))
        return output_file_open(file, path, mode, error);

    /* Through a symbolic link, it is the link's target that is replaced. */
    g_autofree char *destination = exists ? realpath(path, NULL) : g_strdup(path);
    if (!destination || (exists && access(path, W_OK) != 0))
        return fail_to(error, "write", path);
    if (!may_replace(destination, path, error))
        return false;
    g_autofree char *folder = g_path_get_dirname(destination);
    g_autofree char *temporary = g_build_filename(folder, ".tracereader-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, exists ? 0600 : mode);
    if (!adopt(file, fd, path, temporary, error))
        return false;
    if (exists)
        fchmod(fd, mode_after(&old, mode));
    file->destination = g_steal_pointer(&destination);
    return true;
}

bool output_file_keep(struct output_file *file, GError **error)
{
    bool replaces = file->destination != NULL;
    if (replaces && !may_replace(file->destination, file->name, error)) {
        output_file_abandon(file);
        return false;
    }
    bool kept = !replaces || fsync(file->fd) == 0;
    kept = close(file->fd) == 0 && kept;
    file->fd = -1;
    kept = kept && (!replaces || rename(file->created, file->destination) == 0);
    if (!kept)
        fail_to(error, "write", file->name);
    if (kept || !replaces)
        g_clear_pointer(&file->created, g_free);
    output_file_abandon(file);
    return kept;
}

void output_file_abandon(struct output_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->created)
        unlink(file->created);
    g_free(file->name);
    g_free(file->created);
    g_free(file->destination);
}
