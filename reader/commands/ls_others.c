#include "reader/commands/ls_others.h"

#include <sys/stat.h>

#include "reader/inspect/status.h"
#include "reader/sources/ring/find_process.h"

/* Each process of a container reaches the same folder by a path of its own. */
static void add_once(struct catalog *catalog, GHashTable *added, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) == 0 &&
        g_hash_table_add(
            added, g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)))
        catalog_add_folder(catalog, folder, NULL);
}

static void add_default_folders(struct catalog *catalog, GHashTable *added, const char *own_folder)
{
    g_autofree char *temporary = g_path_get_dirname(own_folder);
    g_autoptr(GDir) listing = g_dir_open(temporary, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *folder = g_build_filename(temporary, name, NULL);
        struct stat status;
        if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid == 0)
            continue;
        g_autofree char *owners = catalog_default_name(status.st_uid);
        if (g_str_equal(name, owners))
            add_once(catalog, added, folder);
    }
}

void add_other_users_rings(struct catalog *catalog, const char *own_folder)
{
    g_autoptr(GHashTable) added = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_default_folders(catalog, added, own_folder);
    g_autoptr(GArray) pids = proc_process_ids();
    for (guint i = 0; i < pids->len; i++) {
        int pid = g_array_index(pids, int, i);
        g_autofree char *path =
            proc_status_number(pid, "Uid") > 0 ? find_ring_of_process(pid, NULL) : NULL;
        if (!path || !catalog_add_file(catalog, path, NULL))
            continue;
        g_autofree char *folder = g_path_get_dirname(path);
        add_once(catalog, added, folder);
    }
}
