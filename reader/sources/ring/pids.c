#include "reader/sources/ring/pids.h"

#include <errno.h>
#include <signal.h>

#include "ringbuf/system/procfs.h"

struct scoped_pid pid_seen_here(int32_t pid)
{
    return (struct scoped_pid){pid, procfs_own_pid_namespace()};
}

bool pids_are_equal(struct scoped_pid a, struct scoped_pid b)
{
    return a.pid == b.pid && (a.namespace == b.namespace || !a.namespace || !b.namespace);
}

bool pid_may_exist(struct scoped_pid pid)
{
    return pid.pid <= 0 || !pids_are_equal(pid, pid_seen_here(pid.pid)) || kill(pid.pid, 0) == 0 ||
           errno != ESRCH;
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
