#include "reader/symbols/vanished_files.h"

#include <stdbool.h>

#include "reader/base/text.h"
#include "reader/inspect/status.h"

#define SUFFIX " (deleted)"

/* A library is often loaded through a symbolic link, such as libz.so.1 to libz.so.1.2.13, and the
 * kernel gives the target's path. A wrong guess costs only the check of a build id. */
static bool may_have_been_at(const char *link, const char *path)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    return target && g_str_has_suffix(target, SUFFIX) &&
           g_str_has_prefix(path_last_component(target), path_last_component(path));
}

static void add_links_in(GPtrArray *links, int32_t pid, const char *name, const char *path)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/%s", pid, name);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        g_autofree char *link = g_build_filename(folder, entry, NULL);
        if (may_have_been_at(link, path))
            g_ptr_array_add(links, g_steal_pointer(&link));
    }
}

GPtrArray *vanished_file_links(int32_t pid, const char *path)
{
    GPtrArray *links = g_ptr_array_new_with_free_func(g_free);
    pid_t tid = proc_live_thread(pid);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", tid);
    if (may_have_been_at(executable, path))
        g_ptr_array_add(links, g_steal_pointer(&executable));
    add_links_in(links, tid, "fd", path);
    add_links_in(links, tid, "map_files", path);
    return links;
}
