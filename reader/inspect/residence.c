#include "reader/inspect/residence.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reader/inspect/status.h"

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

static void clear_mapping(void *mapping)
{
    g_free(((struct resident_mapping *)mapping)->entry.name);
}

/* Each heading starts with an address in lower case, and each figure with a capital. */
static GArray *read_mappings(pid_t pid, const char *name)
{
    GArray *mappings = g_array_new(false, true, sizeof(struct resident_mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", proc_live_thread(pid), name);
    FILE *file = fopen(path, "re");
    if (!file)
        return mappings;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        struct resident_mapping next = {0};
        if (!g_ascii_isupper(*line) && map_entry_parse(line, &next.entry))
            g_array_append_val(mappings, next);
        else if (mappings->len)
            take_figure(
                &g_array_index(mappings, struct resident_mapping, mappings->len - 1).residence,
                line);
    }
    free(line);
    fclose(file);
    return mappings;
}

bool residence_of_process(pid_t pid, struct residence *residence)
{
    g_autoptr(GArray) rollup = read_mappings(pid, "smaps_rollup");
    if (rollup->len)
        *residence = g_array_index(rollup, struct resident_mapping, 0).residence;
    return rollup->len != 0;
}

GArray *residence_of_mappings(pid_t pid)
{
    return read_mappings(pid, "smaps");
}
