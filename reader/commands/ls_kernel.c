#include "reader/commands/ls_kernel.h"

#include "reader/inspect/status.h"
#include "reader/model/ring_entry.h"
#include "reader/sources/ring/ring_file.h"

/* Servers write their titles over their arguments, and pad them with NULs or blanks. */
static void read_title(pid_t task, char *title, size_t size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", task);
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, NULL))
        return;
    for (gsize i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    g_strlcpy(title, g_strchomp(text), size);
}

void add_titles_and_rss(GHashTable *vitals, const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        struct ring_entry *entry = g_ptr_array_index(entries, i);
        struct ring_file *file =
            entry->end == END_RUNNING ? ring_file_open(entry->path, false, NULL, NULL) : NULL;
        pid_t pid = file ? ring_file_writer_pid(file) : -1;
        ring_file_close(file);
        if (pid < 0)
            continue;
        struct vitals *found = g_hash_table_lookup(vitals, entry);
        if (!found)
            g_hash_table_insert(vitals, entry, found = g_new0(struct vitals, 1));
        uint64_t rss_bytes = proc_resident_bytes(pid);
        found->rss_bytes = (struct figure){.known = rss_bytes != 0, .value = rss_bytes};
        read_title(proc_live_thread(pid), found->title, sizeof found->title);
    }
}
