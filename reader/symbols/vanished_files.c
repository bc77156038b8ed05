#include "reader/symbols/vanished_files.h"

#include <stdbool.h>

#include "reader/base/text.h"
#include "reader/inspect/status.h"

/* A library is often loaded through a symbolic link, such as libz.so.1 to libz.so.1.2.13, and the
 * kernel gives the target's path. A wrong guess costs only the check of a build id. */
static bool may_have_been_at(const char *target, const char *path)
{
    return g_str_has_prefix(path_last_component(target), path_last_component(path));
}

/* The target comes first: a file that has only moved can be opened there without privileges. */
static void add_link(GPtrArray *links, const char *link, char *target)
{
    g_ptr_array_add(links, target);
    g_ptr_array_add(links, g_strdup(link));
}

static void add_links_in(GPtrArray *links, int32_t pid, const char *name, const char *path)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/%s", pid, name);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        g_autofree char *link = g_build_filename(folder, entry, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (target && may_have_been_at(target, path))
            add_link(links, link, g_steal_pointer(&target));
    }
}

GPtrArray *vanished_file_links(int32_t pid, const char *path)
{
    GPtrArray *links = g_ptr_array_new_with_free_func(g_free);
    pid_t tid = proc_live_thread(pid);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", tid);
    char *target = g_file_read_link(executable, NULL);
    if (target)
        add_link(links, executable, target);
    add_links_in(links, tid, "fd", path);
    add_links_in(links, tid, "map_files", path);
    return links;
}
