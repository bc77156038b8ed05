#include "reader/inspect/memory_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "reader/inspect/refusal.h"
#include "reader/inspect/status.h"

#define DELETED " (deleted)"

static bool parse_heading(const char *line, struct map_entry *entry)
{
    char access[5];
    unsigned major, minor;
    int name_at = 0;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit */
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &entry->start,
               &entry->end, access, &entry->offset, &major, &minor, &entry->inode, &name_at) != 7)
        return false;
    entry->device = makedev(major, minor);
    entry->is_readable = access[0] == 'r';
    entry->is_writable = access[1] == 'w';
    entry->is_executable = access[2] == 'x';
    entry->is_shared = access[3] == 's';
    entry->name = g_strdup(line + name_at);
    entry->is_deleted = g_str_has_suffix(entry->name, DELETED);
    return true;
}

static void take_figure(struct residence *residence, const char *line)
{
    uint64_t *figure = NULL;
    if (g_str_has_prefix(line, "Rss:"))
        figure = &residence->bytes;
    else if (g_str_has_prefix(line, "Pss:"))
        figure = &residence->proportional_bytes;
    else if (g_str_has_prefix(line, "Shared_Clean:") || g_str_has_prefix(line, "Shared_Dirty:"))
        figure = &residence->shared_bytes;
    if (figure)
        *figure += g_ascii_strtoull(strchr(line, ':') + 1, NULL, 10) * 1024;
}

static void clear_entry(void *entry)
{
    g_free(((struct map_entry *)entry)->name);
}

GArray *memory_map_list(pid_t pid, const char *file)
{
    int fd = proc_open(proc_live_thread(pid), file, O_RDONLY);
    FILE *lines = fd < 0 ? NULL : fdopen(fd, "r");
    if (!lines)
        return NULL;
    GArray *map = g_array_new(false, false, sizeof(struct map_entry));
    g_array_set_clear_func(map, clear_entry);
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, lines) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        struct map_entry entry = {0};
        /* Each heading starts with an address in lower case, and each figure with a capital. */
        if (!g_ascii_isupper(*line) && parse_heading(line, &entry))
            g_array_append_val(map, entry);
        else if (map->len)
            take_figure(&g_array_index(map, struct map_entry, map->len - 1).residence, line);
    }
    if (ferror(lines))
        g_array_set_size(map, 0);
    free(line);
    fclose(lines);
    return map;
}

GArray *memory_map_read(pid_t pid, GError **error)
{
    g_autoptr(GArray) map = memory_map_list(pid, "maps");
    if (map && map->len)
        return g_steal_pointer(&map);
    inspect_refused(error, pid, INSPECT_MAP, map ? ESRCH : errno);
    return NULL;
}

char *map_entry_path(const struct map_entry *entry)
{
    return g_strndup(entry->name, strlen(entry->name) - (entry->is_deleted ? strlen(DELETED) : 0));
}

char *map_entry_link(const struct map_entry *entry, pid_t live_thread)
{
    return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, live_thread, entry->start,
                           entry->end);
}
