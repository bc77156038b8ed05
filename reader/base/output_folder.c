#include "reader/base/output_folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "reader/base/error.h"

static bool check_replaceable(const char *path, output_folder_test *replaceable, GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    if (!entries)
        return fail_to(error, "write", path);
    for (const char *name; (name = g_dir_read_name(entries));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (!replaceable(name) || !g_file_test(file, G_FILE_TEST_IS_REGULAR))
            return fail(error, "%s holds '%s', which is not from an earlier export", path, name);
    }
    return true;
}

/* NULL, with errno, on failure. */
static char *make_folder_beside(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *made = g_build_filename(parent, ".tracereader-XXXXXX", NULL);
    return g_mkdtemp_full(made, 0777) ? g_steal_pointer(&made) : NULL;
}

static void remove_flat_folder(const char *path)
{
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        unlink(file);
    }
    rmdir(path);
}

bool output_folder_open(struct output_folder *folder, const char *path,
                        output_folder_test *replaceable, GError **error)
{
    if (g_str_equal(path, "-"))
        return fail(error, "this format is a folder, which cannot go to stdout");
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    if (exists && !check_replaceable(path, replaceable, error))
        return false;
    g_autofree char *destination =
        exists ? realpath(path, NULL) : g_canonicalize_filename(path, NULL);
    char *filling = destination ? make_folder_beside(destination) : NULL;
    if (!filling)
        return fail_to(error, "write", path);
    *folder = (struct output_folder){g_strdup(path), filling, g_steal_pointer(&destination)};
    return true;
}

/* rename() replaces only an empty folder, so a full one is first moved aside. */
static bool move_into_place(const struct output_folder *folder)
{
    if (rename(folder->filling, folder->destination) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return false;
    g_autofree char *aside = make_folder_beside(folder->destination);
    if (!aside)
        return false;
    bool moved_aside = rename(folder->destination, aside) == 0;
    bool replaced = moved_aside && rename(folder->filling, folder->destination) == 0;
    int cause = errno;
    if (moved_aside && !replaced)
        rename(aside, folder->destination);
    else
        remove_flat_folder(aside);
    errno = cause;
    return replaced;
}

bool output_folder_keep(struct output_folder *folder, GError **error)
{
    bool kept = move_into_place(folder) || fail_to(error, "write", folder->name);
    output_folder_abandon(folder);
    return kept;
}

void output_folder_abandon(struct output_folder *folder)
{
    remove_flat_folder(folder->filling);
    g_free(folder->name);
    g_free(folder->filling);
    g_free(folder->destination);
}

void output_folder_append(const struct output_folder *folder, const char *name, const void *bytes,
                          size_t size, GError **error)
{
    if (*error)
        return;
    g_autofree char *path = g_build_filename(folder->filling, name, NULL);
    FILE *file = fopen(path, "ae");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file) != 0) || !written)
        fail_to(error, "write", folder->name);
}
