#include "reader/sources/ring/rss_probe.h"

#include <string.h>
#include <unistd.h>

enum { RSS_INTERVAL_NS = 20000000 };

static uint64_t resident_bytes_of(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
    g_autofree char *sizes = NULL;
    const char *resident =
        g_file_get_contents(path, &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;
    return resident ? g_ascii_strtoull(resident, NULL, 10) * (uint64_t)getpagesize() : 0;
}

bool rss_probe_take(struct rss_probe *probe, struct ring_file *file, uint64_t now_ns,
                    uint64_t *bytes)
{
    if (now_ns - probe->taken_ns < RSS_INTERVAL_NS)
        return false;
    probe->taken_ns = now_ns;
    int32_t pid = ring_file_writer_pid(file);
    if (pid < 0)
        return false;

    const struct ring_header *header = file->view.header;
    uint64_t all_bytes = resident_bytes_of(pid);
    uint64_t ring_bytes = (uint64_t)header->resident_bytes;
    /* After an exec the pid is another program's. */
    if (header->end || all_bytes <= ring_bytes || all_bytes - ring_bytes == probe->last_bytes)
        return false;
    *bytes = probe->last_bytes = all_bytes - ring_bytes;
    return true;
}
