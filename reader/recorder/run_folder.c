#include "reader/recorder/run_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "ringbuf/format/guide.h"
#include "ringbuf/format/patches.h"

#define NAME_START "libtrace-run-"
#define NAME_TEMPLATE NAME_START "XXXXXX"

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool run_folder_create(struct run_folder *folder, const char *trace_folder, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = g_build_filename(g_path_is_absolute(trace_folder) ? "" : here,
                                             trace_folder, NAME_TEMPLATE, NULL);
    int fd = -1;
    if (g_mkdir_with_parents(trace_folder, 0700) == 0 && g_mkdtemp(path))
        fd = open_folder(path);
    if (fd < 0)
        return fail_to(error, "use the trace folder", trace_folder);
    flock(fd, LOCK_EX);
    *folder = (struct run_folder){g_steal_pointer(&path), fd};
    return true;
}

void run_folder_close(struct run_folder *folder, bool keep)
{
    g_autoptr(GDir) listing = keep ? NULL : g_dir_open(folder->path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        unlinkat(folder->fd, name, 0);
    if (!keep)
        rmdir(folder->path);
    close(folder->fd);
    g_free(folder->path);
}

void run_folder_remove_if_empty(const char *path)
{
    int fd = open_folder(path);
    g_autoptr(GDir) listing = fd < 0 ? NULL : g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_equal(name, PLAN_REQUESTS_NAME) || g_str_equal(name, RING_DOORBELL_NAME) ||
            g_str_has_suffix(name, PLAN_SUFFIX))
            unlinkat(fd, name, 0);
    if (fd >= 0)
        close(fd);
    rmdir(path);
}

GPtrArray *run_folders_in(const char *trace_folder, bool in_use)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(trace_folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_prefix(name, NAME_START) || strlen(name) != strlen(NAME_TEMPLATE))
            continue;
        g_autofree char *path = g_build_filename(trace_folder, name, NULL);
        int fd = open_folder(path);
        if (fd < 0)
            continue;
        if (in_use || flock(fd, LOCK_SH | LOCK_NB) == 0)
            g_ptr_array_add(paths, g_steal_pointer(&path));
        close(fd);
    }
    return paths;
}
