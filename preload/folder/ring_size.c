#include "preload/folder/ring_size.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

#include "preload/state/settings.h"
#include "preload/system/files.h"
#include "ringbuf/system/syscall.h"

enum {
    SIZE_ON_DISK = 1 << 30,
    /* With the usual tables, that makes a file of about 64 MiB at most. */
    SIZE_IN_MEMORY = 56 << 20,
    SIZE_FOR_SAMPLES = 16 << 20,
    SIZE_FOR_HEAP = 1 << 20,
    /* A recorder drains the ring, and a small one stays in the processor's cache. */
    SIZE_FOR_RECORDER = 8 << 20,
};

/* Version 1 gives the lack of a limit as a number just under 2^63. */
#define NO_LIMIT (UINT64_C(1) << 62)

static bool folder_is_in_memory(void)
{
    struct statfs disk = {0};
    return SYSCALL(statfs, settings.folder, &disk) == 0 &&
           (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC);
}

/* `group` ends at a newline. In a container, only some of its ancestors are mounted. */
static bool group_or_ancestor_has_limit(const char *mount, const char *group, const char *file)
{
    static char buffer[PATH_MAX];
    size_t length = 0;
    while (group[length] && group[length] != '\n')
        length++;
    for (length -= length == 1;; length--) {
        if (length && group[length] != '/' && group[length] != '\n')
            continue;
        struct text path = text_in(buffer, sizeof buffer);
        text_add(&path, mount);
        for (size_t i = 0; i < length; i++)
            text_add(&path, (char[]){group[i], '\0'});
        text_add(&path, file);
        char limit[24];
        read_small_file(buffer, limit, sizeof limit);
        if (text_to_number(limit) && text_to_number(limit) < NO_LIMIT)
            return true;
        if (!length)
            return false;
    }
}

/* A file's pages count against the group that wrote them. */
static bool cgroup_limits_memory(void)
{
    static char groups[4096] = "\n";
    read_small_file("/proc/self/cgroup", groups + 1, sizeof groups - 1);
    const char *group = strstr(groups, ":memory:");
    if (group)
        return group_or_ancestor_has_limit("/sys/fs/cgroup/memory", text_after(group, ":memory:"),
                                           "/memory.limit_in_bytes");
    group = strstr(groups, "\n0::");
    return group &&
           group_or_ancestor_has_limit("/sys/fs/cgroup", text_after(group, "\n0::"), "/memory.max");
}

static uint64_t default_size(void)
{
    if (settings.has_recorder)
        return SIZE_FOR_RECORDER;
    if (settings.mode == MODE_HEAP)
        return SIZE_FOR_HEAP;
    if (settings.mode == MODE_SAMPLED || settings.mode == MODE_COUNTERS)
        return SIZE_FOR_SAMPLES;
    return folder_is_in_memory() || cgroup_limits_memory() ? SIZE_IN_MEMORY : SIZE_ON_DISK;
}

uint64_t ring_size(void)
{
    if (!settings.size)
        settings.size = default_size();
    return settings.size;
}
