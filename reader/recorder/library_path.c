#include "config.h"

#include "reader/recorder/library_path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "ringbuf/system/procfs.h"

/* Where the library is if the installation was moved as a whole. */
static char *moved_library_folder(const char *own_folder)
{
    g_autofree char *bin = g_canonicalize_filename(BINDIR, "/");
    g_autofree char *lib = g_canonicalize_filename(LIBDIR, "/");
    g_auto(GStrv) from = g_strsplit(bin, "/", 0);
    g_auto(GStrv) to = g_strsplit(lib, "/", 0);
    size_t shared = 0;
    while (from[shared] && to[shared] && g_str_equal(from[shared], to[shared]))
        shared++;

    GString *folder = g_string_new(own_folder);
    for (size_t i = shared; from[i]; i++)
        g_string_append(folder, "/..");
    for (size_t i = shared; to[i]; i++)
        g_string_append_printf(folder, "/%s", to[i]);
    return g_string_free(folder, false);
}

static char *find_library(const char *name, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    if (!self)
        self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    g_autofree char *own_folder = self ? g_path_get_dirname(self) : g_strdup(BINDIR);
    g_autofree char *moved = moved_library_folder(own_folder);
    const char *folders[] = {own_folder, moved, LIBDIR};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *folder = g_canonicalize_filename(folders[i], "/");
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (access(path, R_OK) == 0)
            return g_steal_pointer(&path);
    }
    fail(error, "cannot find %s in %s or %s", name, own_folder, LIBDIR);
    return NULL;
}

static bool is_preloadable(const char *path)
{
    return g_path_is_absolute(path) && !strpbrk(path, " :$");
}

/* Others may pass through it, as a program does after dropping its privileges. */
static bool make_link_folder(const char *folder, GError **error)
{
    struct stat status;
    if ((mkdir(folder, 0711) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return fail_to(error, "create", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 022)
        return fail(error, "%s is not a folder that only you can change", folder);
    return true;
}

/* The link stays, since programs that outlive us still pass it to their children. */
static char *link_to(const char *library, GError **error)
{
    const char *base = is_preloadable(g_get_tmp_dir()) ? g_get_tmp_dir() : "/tmp";
    g_autofree char *folder = g_strdup_printf("%s/libtrace-links-%u", base, procfs_outer_user());
    if (!make_link_folder(folder, error))
        return NULL;

    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, library, -1);
    g_autofree char *name = g_strdelimit(g_path_get_basename(library), " :$", '_');
    g_autofree char *link = g_strdup_printf("%s/%.16s-%s", folder, digest, name);
    if (symlink(library, link) == 0 || errno == EEXIST)
        return g_steal_pointer(&link);
    fail_to(error, "create", link);
    return NULL;
}

char *preloadable_path(const char *library, GError **error)
{
    if (is_preloadable(library))
        return g_strdup(library);
    char *link = link_to(library, error);
    if (!link)
        g_prefix_error(error, "LD_PRELOAD cannot hold the path %s, and a link failed: ", library);
    return link;
}

char *own_library_path(const char *name, GError **error)
{
    g_autofree char *library = find_library(name, error);
    return library ? preloadable_path(library, error) : NULL;
}

char *library_path(GError **error)
{
    return own_library_path("libtrace.so", error);
}
