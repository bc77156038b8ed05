#include "reader/symbols/debug_folders.h"

#include "reader/symbols/elf_file.h"

enum { MOST_ENTRIES = 100000 };

static void index_file(GHashTable *index, const char *path)
{
    struct elf_file *file = elf_file_open(path);
    if (file && file->build_id) {
        GPtrArray *paths = g_hash_table_lookup(index, file->build_id);
        if (!paths) {
            paths = g_ptr_array_new_with_free_func(g_free);
            g_hash_table_insert(index, g_strdup(file->build_id), paths);
        }
        g_ptr_array_add(paths, g_strdup(path));
    }
    elf_file_close(file);
}

/* Breadth first, so that the limit costs the deepest files. Returns false if it was reached. */
static bool index_tree(GHashTable *index, const char *top)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(top));
    for (guint i = 0; i < paths->len; i++) {
        const char *path = g_ptr_array_index(paths, i);
        bool may_loop = i > 0 && g_file_test(path, G_FILE_TEST_IS_SYMLINK);
        g_autoptr(GDir) folder = may_loop ? NULL : g_dir_open(path, 0, NULL);
        if (!folder) {
            index_file(index, path);
            continue;
        }
        for (const char *name; paths->len < MOST_ENTRIES && (name = g_dir_read_name(folder));)
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    }
    return paths->len < MOST_ENTRIES;
}

GHashTable *debug_folders_index(char *const *folders, GAsyncQueue *notes)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (; *folders; folders++)
        if (!index_tree(index, *folders))
            g_async_queue_push(notes, g_strdup_printf("only the first %d files in %s were searched "
                                                      "for symbols",
                                                      MOST_ENTRIES, *folders));
    return index;
}
