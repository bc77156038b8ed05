#include "reader/inspect/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/inspect/status.h"

struct standing {
    pid_t pid, id;
    unsigned depth; /* of this process's namespace below that of /proc */
};

/* One for each namespace, from that of /proc inwards. */
static char **ids_by_depth(pid_t id)
{
    g_autofree char *ids = proc_status_field(id, "NSpid");
    return g_strsplit(ids ? ids : "", "\t", -1);
}

static struct standing own_standing(void)
{
    static _Thread_local struct standing own;
    if (own.pid != getpid()) {
        g_autofree char *link = g_file_read_link("/proc/self", NULL);
        pid_t id = link ? (pid_t)strtol(link, NULL, 10) : -1;
        g_auto(GStrv) ids = ids_by_depth(id);
        own = (struct standing){getpid(), id, MAX(g_strv_length(ids), 1) - 1};
    }
    return own;
}

bool proc_is_of_own_namespace(void)
{
    return own_standing().id > 0 && !own_standing().depth;
}

pid_t proc_own_id(void)
{
    return own_standing().id;
}

/* A namespace beside this one has ids of the same depth. */
static bool is_within_own_namespace(pid_t id)
{
    int namespace = proc_open(id, "ns/pid", O_RDONLY);
    if (namespace < 0)
        return false;
    /* The kernel gives the parent only of those below this one. */
    int parent = ioctl(namespace, NS_GET_PARENT);
    struct stat theirs, ours;
    bool is_within =
        parent >= 0 || (fstat(namespace, &theirs) == 0 && stat("/proc/self/ns/pid", &ours) == 0 &&
                        theirs.st_ino == ours.st_ino);
    if (parent >= 0)
        close(parent);
    close(namespace);
    errno = ESRCH;
    return is_within;
}

pid_t proc_id_for_calls(pid_t id)
{
    if (proc_is_of_own_namespace())
        return id;
    unsigned depth = own_standing().depth;
    g_auto(GStrv) ids = ids_by_depth(id);
    errno = ESRCH;
    return depth && depth < g_strv_length(ids) && is_within_own_namespace(id)
               ? (pid_t)strtol(ids[depth], NULL, 10)
               : -1;
}

pid_t proc_id_of(pid_t pid_for_calls)
{
    if (proc_is_of_own_namespace())
        return pid_for_calls;
    g_autoptr(GArray) ids = proc_process_ids();
    FOR_EACH (const pid_t, id, ids)
        if (proc_id_for_calls(*id) == pid_for_calls)
            return *id;
    return -1;
}
