#include "reader/inspect/memory_map.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "reader/inspect/refusal.h"
#include "reader/inspect/status.h"

bool map_entry_parse(const char *line, struct map_entry *entry)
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
    return true;
}

static void clear_entry(void *entry)
{
    g_free(((struct map_entry *)entry)->name);
}

GArray *memory_map_read(pid_t pid, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", proc_live_thread(pid));
    FILE *file = fopen(path, "re");
    if (!file) {
        inspect_refused(error, pid, INSPECT_MAP, errno);
        return NULL;
    }
    g_autoptr(GArray) map = g_array_new(false, false, sizeof(struct map_entry));
    g_array_set_clear_func(map, clear_entry);
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
        struct map_entry entry;
        line[length - 1] = '\0';
        if (map_entry_parse(line, &entry))
            g_array_append_val(map, entry);
    }
    bool is_whole = !ferror(file) && map->len > 0;
    free(line);
    fclose(file);
    if (!is_whole) {
        inspect_refused(error, pid, INSPECT_MAP, ESRCH);
        return NULL;
    }
    return g_steal_pointer(&map);
}

static int compare_with_entry(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct map_entry *entry = element;
    return address < entry->start ? -1 : address >= entry->end;
}

const struct map_entry *memory_map_find(const GArray *map, uint64_t address)
{
    return bsearch(&address, map->data, map->len, sizeof(struct map_entry), compare_with_entry);
}
