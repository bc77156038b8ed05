#include "reader/sources/ring/find_process.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/inspect/memory_map.h"
#include "reader/inspect/status.h"
#include "reader/sources/ring/pids.h"
#include "reader/sources/ring/ring_file.h"
#include "reader/sources/ring/tree_folder.h"

struct search {
    int pid;     /* as it was asked for */
    int task;    /* one of its threads that is alive */
    int own_pid; /* as the process sees it, in its own namespace */
    bool preloaded;
    GError *problem; /* with a ring that may be its own */
    char *path, *folder;
};

static bool is_writer_of(const struct search *search, const struct ring_file *file)
{
    const struct ring_process_key *writer = &file->view.checked.identity.process;
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", search->task);
    struct stat namespace;
    return file->live && writer->pid == search->own_pid &&
           (!writer->pid_namespace || stat(path, &namespace) != 0 ||
            namespace.st_ino == writer->pid_namespace);
}

/* A recorder maps the rings of others. Returns whether the file could be read. */
static bool try_ring(struct search *search, const char *path, GError **error)
{
    struct ring_file *file = ring_file_open(path, false, NULL, error);
    if (!file)
        return false;
    if (is_writer_of(search, file))
        search->path = g_strdup(path);
    ring_file_close(file);
    return true;
}

/* A path through /proc stops working when the process ends, so it comes second. */
static char *reach_folder(const struct search *search, const char *folder)
{
    char *inside = proc_path_inside(search->pid, folder);
    struct stat theirs;
    struct stat ours;
    if (stat(inside, &theirs) == 0 &&
        (stat(folder, &ours) != 0 || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino))
        return inside;
    g_free(inside);
    return g_strdup(folder);
}

static void try_mapping(struct search *search, const struct map_entry *mapping)
{
    search->preloaded |= strstr(mapping->name, "/libtrace.so") != NULL;
    g_autofree char *mapped = map_entry_path(mapping);
    if (!mapping->is_shared || !mapping->is_writable || mapping->offset ||
        !g_str_has_suffix(mapped, RING_SUFFIX))
        return;
    g_autofree char *their_folder = g_path_get_dirname(mapped);
    g_free(search->folder);
    search->folder = reach_folder(search, their_folder);
    g_autofree char *name = g_path_get_basename(mapped);
    g_autofree char *path = g_build_filename(search->folder, name, NULL);
    g_autofree char *link = map_entry_link(mapping, search->task);

    g_autoptr(GError) error = NULL;
    if ((!mapping->is_deleted && try_ring(search, path, &error)) || try_ring(search, link, NULL) ||
        search->problem)
        return;
    if (mapping->is_deleted)
        fail(&error, "the ring of process %d has been deleted, so only root can reach it",
             search->pid);
    search->problem = g_steal_pointer(&error);
}

static bool explain_absence(struct search *search, GError **error)
{
    if (!search->preloaded)
        return fail(error,
                    "process %d is not traced: it was not started with LD_PRELOAD=libtrace.so; "
                    "to trace it from now on: tracereader attach -p %d",
                    search->pid, search->pid);
    if (search->problem)
        return fail(error, "%s", search->problem->message);
    return fail(
        error, "process %d is not traced: it has libtrace.so loaded, but could not create its ring",
        search->pid);
}

static bool find_ring(struct search *search, GError **error)
{
    g_clear_error(&search->problem);
    g_autoptr(GArray) maps = memory_map_list(search->task, "maps");
    if (!maps && errno == ENOENT)
        return fail(error, "there is no process %d", search->pid);
    if (!maps)
        return fail(error, "cannot look at process %d: %s%s", search->pid, g_strerror(errno),
                    errno == EACCES ? "; try as its user, or as root" : "");

    if (!maps->len)
        return fail(error, "process %d has ended, or is part of the kernel", search->pid);
    for (guint i = 0; !search->path && i < maps->len; i++)
        try_mapping(search, &g_array_index(maps, struct map_entry, i));
    return search->path || explain_absence(search, error);
}

/* As after `./server & tracereader top -p $!`, when the loader may still be at work. */
static bool await_ring(struct search *search, GError **error)
{
    enum { NAP_US = 20000, MOST_NAPS = 50 };
    for (int naps = 0; naps < MOST_NAPS && !find_ring(search, NULL) && search->preloaded; naps++)
        g_usleep(NAP_US);
    return search->path || find_ring(search, error);
}

static struct search search_for(int pid)
{
    return (struct search){
        .pid = pid,
        .task = proc_live_thread(pid),
        .own_pid = pid_in_own_namespace(pid),
    };
}

char *find_ring_of_process(int pid, GError **error)
{
    struct search search = search_for(pid);
    find_ring(&search, error);
    g_clear_error(&search.problem);
    g_free(search.folder);
    return search.path;
}

struct ring_entry *catalog_add_process(struct catalog *catalog, int pid, GError **error)
{
    struct search search = search_for(pid);
    struct ring_entry *entry =
        await_ring(&search, error) ? catalog_add_file(catalog, search.path, error) : NULL;
    if (entry) {
        catalog_add_tree_folder(catalog, search.folder, entry);
        catalog_entries(catalog);
        g_free(entry->folder);
        entry->folder = g_steal_pointer(&search.folder);
    }
    g_clear_error(&search.problem);
    g_free(search.folder);
    g_free(search.path);
    return entry;
}
