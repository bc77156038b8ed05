#include "reader/sources/ring/find_process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/inspect/status.h"
#include "reader/sources/ring/pids.h"
#include "reader/sources/ring/ring_file.h"
#include "reader/sources/ring/tree_folder.h"

#define DELETED " (deleted)"

struct search {
    int pid;     /* as it was asked for */
    int task;    /* one of its threads that is alive */
    int own_pid; /* as the process sees it, in its own namespace */
    bool preloaded, has_memory;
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
    char *inside = g_strdup_printf("/proc/%d/root%s", search->task, folder);
    struct stat theirs;
    struct stat ours;
    if (stat(inside, &theirs) == 0 &&
        (stat(folder, &ours) != 0 || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino))
        return inside;
    g_free(inside);
    return g_strdup(folder);
}

static void try_mapped_file(struct search *search, char *mapped, const char *range)
{
    bool deleted = g_str_has_suffix(mapped, DELETED);
    if (deleted)
        mapped[strlen(mapped) - strlen(DELETED)] = '\0';
    if (!g_str_has_suffix(mapped, RING_SUFFIX))
        return;
    g_autofree char *their_folder = g_path_get_dirname(mapped);
    g_free(search->folder);
    search->folder = reach_folder(search, their_folder);
    g_autofree char *name = g_path_get_basename(mapped);
    g_autofree char *path = g_build_filename(search->folder, name, NULL);
    g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%s", search->task, range);

    g_autoptr(GError) error = NULL;
    if ((!deleted && try_ring(search, path, &error)) || try_ring(search, link, NULL) ||
        search->problem)
        return;
    if (deleted)
        fail(&error, "the ring of process %d has been deleted, so only root can reach it",
             search->pid);
    search->problem = g_steal_pointer(&error);
}

/* `line` is from /proc/PID/maps. */
static void try_mapping(struct search *search, char *line)
{
    char range[40];
    char access[5];
    char offset[20];
    int path_start = 0;
    search->has_memory = true;
    search->preloaded |= strstr(line, "/libtrace.so") != NULL;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%39s %4s %19s %*s %*s %n", range, access, offset, &path_start) == 3 &&
        strcmp(access, "rw-s") == 0 && g_ascii_strtoull(offset, NULL, 16) == 0)
        try_mapped_file(search, line + path_start, range);
}

static bool explain_absence(struct search *search, GError **error)
{
    if (!search->has_memory)
        return fail(error, "process %d has ended, or is part of the kernel", search->pid);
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
    g_autofree char *maps_path = g_strdup_printf("/proc/%d/maps", search->task);
    FILE *maps = fopen(maps_path, "re");
    if (!maps && errno == ENOENT)
        return fail(error, "there is no process %d", search->pid);
    if (!maps)
        return fail(error, "cannot look at process %d: %s%s", search->pid, g_strerror(errno),
                    errno == EACCES ? "; try as its user, or as root" : "");

    char *line = NULL;
    size_t capacity = 0;
    while (!search->path && getline(&line, &capacity, maps) > 0)
        try_mapping(search, line);
    free(line);
    fclose(maps);
    return search->path || explain_absence(search, error);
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
        find_ring(&search, error) ? catalog_add_file(catalog, search.path, error) : NULL;
    if (entry) {
        catalog_add_tree_folder(catalog, search.folder, entry);
        catalog_entries(catalog);
        entry->folder = g_steal_pointer(&search.folder);
    }
    g_clear_error(&search.problem);
    g_free(search.folder);
    g_free(search.path);
    return entry;
}
