#include "reader/sources/ring/pids.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "reader/inspect/status.h"
#include "ringbuf/system/procfs.h"

struct scoped_pid pid_seen_here(int32_t pid)
{
    /* A process never leaves its pid namespace, but a forked child may be in another. */
    static _Thread_local struct scoped_pid self;
    if (self.pid != getpid())
        self = (struct scoped_pid){getpid(), procfs_own_pid_namespace()};
    return (struct scoped_pid){pid, self.namespace};
}

bool pids_are_equal(struct scoped_pid a, struct scoped_pid b)
{
    return a.pid == b.pid && (a.namespace == b.namespace || !a.namespace || !b.namespace);
}

bool pid_is_local(struct scoped_pid pid)
{
    return pid.pid > 0 && pids_are_equal(pid, pid_seen_here(pid.pid));
}

bool pid_may_exist(struct scoped_pid pid)
{
    return !pid_is_local(pid) || kill(pid.pid, 0) == 0 || errno != ESRCH;
}

int pid_in_own_namespace(int pid)
{
    /* The line has a pid for each namespace, the innermost last. */
    g_autofree char *pids = proc_status_field(pid, "NStgid");
    const char *last = pids ? strrchr(pids, '\t') : NULL;
    return pids ? (int)g_ascii_strtoll(last ? last : pids, NULL, 10) : pid;
}

void *pid_key(struct scoped_pid pid)
{
    G_STATIC_ASSERT(sizeof(void *) >= sizeof pid);
    return GSIZE_TO_POINTER((size_t)pid.namespace << 32 | (uint32_t)pid.pid);
}

static struct scoped_pid pid_in_key(const void *key)
{
    size_t bits = GPOINTER_TO_SIZE(key);
    return (struct scoped_pid){(int32_t)bits, (uint32_t)(bits >> 32)};
}

/* Without the namespace, since an unknown one must find the same place. */
static guint hash_key(const void *key)
{
    return (guint)pid_in_key(key).pid;
}

static gboolean keys_are_equal(const void *a, const void *b)
{
    return pids_are_equal(pid_in_key(a), pid_in_key(b));
}

GHashTable *pid_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_key, keys_are_equal, NULL, free_value);
}
