#include "reader/inspect/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/inspect/namespaces.h"
#include "reader/inspect/status.h"

enum yama_scope { YAMA_OFF, YAMA_DESCENDANTS, YAMA_PRIVILEGED, YAMA_NOBODY };

#define NEEDS_PRIVILEGE "run as root or with CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE)"

static enum yama_scope yama_scope(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL))
        return YAMA_OFF;
    return (enum yama_scope)strtol(text, NULL, 10);
}

static uint64_t capabilities(pid_t id, const char *set)
{
    g_autofree char *mask = proc_status_field(id, set);
    return mask ? strtoull(mask, NULL, 16) : 0;
}

/* The kernel gives root the files in /proc of a process that may not be dumped. */
static bool is_undumpable(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    struct stat file;
    return stat(path, &file) == 0 && file.st_uid != getuid();
}

static char *why_unprivileged_may_not(pid_t tid, enum inspection what)
{
    long owner = proc_status_number(tid, "Uid");
    if (owner != (long)getuid())
        return g_strdup_printf(
            "it belongs to another user (%ld); run as that user, or " NEEDS_PRIVILEGE, owner);
    if (is_undumpable(tid))
        return g_strdup("it has changed its user or made itself undumpable; " NEEDS_PRIVILEGE);
    if (capabilities(tid, "CapPrm") & ~capabilities(proc_own_id(), "CapEff"))
        return g_strdup("it has capabilities that this process lacks; " NEEDS_PRIVILEGE);
    if (what == INSPECT_MAP || yama_scope() == YAMA_OFF)
        return NULL;
    return g_strdup_printf("kernel.yama.ptrace_scope is %d; set it to 0, or " NEEDS_PRIVILEGE,
                           yama_scope());
}

static char *why_forbidden(pid_t tid, enum inspection what)
{
    long tracer = what == INSPECT_STOP ? proc_status_number(tid, "TracerPid") : 0;
    if (tracer > 0) {
        g_autofree char *name = proc_safe_name((pid_t)tracer);
        return g_strdup_printf("it is already traced by %s (%ld), and can have one tracer only",
                               name, tracer);
    }
    if (what != INSPECT_MAP && yama_scope() == YAMA_NOBODY)
        return g_strdup("kernel.yama.ptrace_scope is 3, which forbids it until the next boot");
    bool is_privileged = capabilities(proc_own_id(), "CapEff") >> CAP_SYS_PTRACE & 1;
    char *why = is_privileged ? NULL : why_unprivileged_may_not(tid, what);
    return why ? why : g_strdup("a seccomp filter or a security module forbids it");
}

bool inspect_refused(GError **error, pid_t pid, enum inspection what, int code)
{
    static const char *const verbs[] = {
        [INSPECT_STOP] = "stop",
        [INSPECT_MAP] = "list the mappings of",
        [INSPECT_READ] = "read the memory of",
        [INSPECT_WRITE] = "write to the memory of",
    };
    pid_t tid = proc_live_thread(pid);
    g_autofree char *why = NULL;
    if (proc_thread_has_ended(tid))
        why = g_strdup("it is not running");
    else if (code == ESRCH && !proc_is_of_own_namespace())
        why = g_strdup("it is outside this pid namespace");
    else if (code == EPERM || code == EACCES)
        why = why_forbidden(tid, what);
    return fail(error, "cannot %s process %d: %s", verbs[what], pid, why ? why : g_strerror(code));
}
