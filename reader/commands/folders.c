#include "reader/commands/folders.h"

#include "reader/base/messages.h"
#include "reader/recorder/run_folder.h"

static bool add_folder(struct folders *folders, const char *path, bool with_recordings,
                       GError **error)
{
    if (!catalog_add_folder(folders->catalog, path, error))
        return false;
    GPtrArray *runs = run_folders_in(path, with_recordings);
    /* One may vanish at any moment, when its recording ends. */
    for (unsigned i = 0; i < runs->len; i++)
        catalog_add_folder(folders->catalog, g_ptr_array_index(runs, i), NULL);
    g_ptr_array_extend_and_steal(folders->run_folders, runs);
    return true;
}

static bool add_folders(struct folders *folders, char **paths, bool with_recordings, GError **error)
{
    if (!paths[0]) {
        folders->names = catalog_default_folder(error);
        return folders->names && (!g_file_test(folders->names, G_FILE_TEST_EXISTS) ||
                                  add_folder(folders, folders->names, with_recordings, error));
    }
    folders->names = g_strjoinv(", ", paths);
    for (; *paths; paths++)
        if (!add_folder(folders, *paths, with_recordings, error))
            return false;
    return true;
}

bool folders_open(struct folders *folders, const struct arguments *arguments, bool with_recordings,
                  GError **error)
{
    if (arguments->program)
        return fail(error, "this command takes folders, not a program");
    *folders = (struct folders){catalog_new(), g_ptr_array_new_with_free_func(g_free), NULL};
    if (!add_folders(folders, arguments->operands, with_recordings, error)) {
        folders_close(folders);
        return false;
    }
    const GPtrArray *problems = folders->catalog->problems;
    for (unsigned i = 0; i < problems->len; i++)
        print_note("%s", (const char *)g_ptr_array_index(problems, i));
    return true;
}

void folders_close(struct folders *folders)
{
    catalog_free(folders->catalog);
    g_ptr_array_unref(folders->run_folders);
    g_free(folders->names);
}
