/* Finds a running process's ring through /proc, which also reaches into containers. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "reader/base/error.h"
#include "reader/sources/ring/catalog.h"
#include "ringbuf/layout.h"

#define DELETED " (deleted)"

/* A path to the ring that a line of /proc/PID/maps shows the start of, or NULL. */
static char *ring_in_mapping(int pid, char *line)
{
    char range[40];
    char access[5];
    char offset[20];
    char inode[24];
    int path_start = 0;
    if (sscanf(line, "%39s %4s %19s %*s %23s %n", range, access, offset, inode, &path_start) != 4 ||
        strcmp(access, "rw-s") != 0 || g_ascii_strtoull(offset, NULL, 16) != 0)
        return NULL;

    const char *path = g_strchomp(line + path_start);
    if (g_str_has_suffix(path, RING_SUFFIX DELETED))
        return g_strdup_printf("/proc/%d/map_files/%s", pid, range);
    if (!g_str_has_suffix(path, RING_SUFFIX))
        return NULL;

    /* The path through /proc stops working when the process ends, so it comes second. */
    struct stat status;
    if (stat(path, &status) == 0 && status.st_ino == g_ascii_strtoull(inode, NULL, 10))
        return g_strdup(path);
    return g_strdup_printf("/proc/%d/root%s", pid, path);
}

static char *find_ring(int pid, GError **error)
{
    g_autofree char *maps_path = g_strdup_printf("/proc/%d/maps", pid);
    FILE *maps = fopen(maps_path, "re");
    if (!maps) {
        if (errno == ENOENT)
            fail(error, "there is no process %d", pid);
        else
            fail(error, "cannot look at process %d: %s", pid, g_strerror(errno));
        return NULL;
    }

    char *ring = NULL;
    char *line = NULL;
    size_t capacity = 0;
    bool preloaded = false;
    while (!ring && getline(&line, &capacity, maps) > 0) {
        preloaded |= strstr(line, "/libtrace.so") != NULL;
        ring = ring_in_mapping(pid, line);
    }
    free(line);
    fclose(maps);
    if (!ring)
        fail(error, "process %d is not traced: %s", pid,
             preloaded ? "it has libtrace.so loaded, but could not create its ring"
                       : "it was not started with LD_PRELOAD=libtrace.so");
    return ring;
}

struct ring_entry *catalog_add_process(struct catalog *catalog, int pid, GError **error)
{
    g_autofree char *path = find_ring(pid, error);
    struct ring_entry *entry = path ? catalog_add_file(catalog, path, error) : NULL;
    if (entry) {
        g_autofree char *folder = g_path_get_dirname(path);
        catalog_add_folder(catalog, folder, NULL);
        catalog_entries(catalog);
    }
    return entry;
}
