#include "reader/attach/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reader/inspect/status.h"

#define CALL(name)        \
    {                     \
        SYS_##name, #name \
    }

/* Those of docs/limits.md, and those of a borrowed thread, its dlopen and that one's malloc. */
static const struct {
    int number;
    const char *name;
} needed[] = {
    /* clang-format off */
    CALL(restart_syscall), CALL(memfd_create), CALL(brk), CALL(clock_gettime),
    CALL(clock_nanosleep), CALL(close), CALL(fallocate), CALL(flock), CALL(fstat), CALL(ftruncate),
    CALL(futex), CALL(getcwd), CALL(getdents64), CALL(geteuid), CALL(getpid), CALL(getppid),
    CALL(getrandom), CALL(getrusage), CALL(gettid), CALL(lseek), CALL(madvise), CALL(mkdirat),
    CALL(mmap), CALL(mprotect), CALL(mremap), CALL(munmap), CALL(newfstatat),
    CALL(openat), CALL(ppoll), CALL(prctl), CALL(pread64), CALL(prlimit64), CALL(pwrite64),
    CALL(read), CALL(readlinkat), CALL(renameat2), CALL(rt_sigprocmask), CALL(statfs), CALL(tgkill),
    CALL(unlinkat), CALL(utimensat), CALL(write), CALL(munlock),
    /* clang-format on */
};

/* The last is only for a process that locks its memory, and services are often denied it. */
static size_t needed_count(pid_t tid)
{
    return G_N_ELEMENTS(needed) - (proc_status_number(tid, "VmLck") == 0);
}

/* What a filter's accumulator holds. */
enum content { ANYTHING, CALL_NUMBER, ARCHITECTURE, CONTENT_COUNT };

static bool is_harmless(uint32_t action, int number)
{
    action &= SECCOMP_RET_ACTION_FULL;
    /* The program would see an error of this one as that of its own call. */
    bool may_fail = number != SYS_restart_syscall;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (may_fail && (action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
                         action == SECCOMP_RET_USER_NOTIF));
}

static bool holds(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static enum content content_after(const struct sock_filter *step, enum content before)
{
    if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k == offsetof(struct seccomp_data, nr))
        return CALL_NUMBER;
    if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k == offsetof(struct seccomp_data, arch))
        return ARCHITECTURE;
    int class = BPF_CLASS(step->code);
    return class == BPF_LD || class == BPF_ALU || class == BPF_MISC ? ANYTHING : before;
}

/* Follows every way that the call can take, whatever its arguments. Jumps only go forward, and the
 * kernel has checked that they stay within the program. */
static bool may_harm(const struct sock_filter *steps, size_t count, int number)
{
    g_autofree uint8_t *reached = g_malloc0(count); /* a bit for each content */
    reached[0] = 1 << ANYTHING;
    for (size_t i = 0; i < count * CONTENT_COUNT; i++) {
        size_t at = i / CONTENT_COUNT;
        enum content content = i % CONTENT_COUNT;
        const struct sock_filter *step = &steps[at];
        uint8_t bit = (uint8_t)(1 << content);
        if (!(reached[at] & bit))
            continue;
        if (BPF_CLASS(step->code) == BPF_RET) {
            if (BPF_RVAL(step->code) != BPF_K || !is_harmless(step->k, number))
                return true;
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            reached[at + 1] |= 1 << content_after(step, content);
        } else if (BPF_OP(step->code) == BPF_JA) {
            reached[at + 1 + step->k] |= bit;
        } else {
            bool is_known = content != ANYTHING && BPF_SRC(step->code) == BPF_K;
            bool is_true =
                holds(step, content == CALL_NUMBER ? (uint32_t)number : AUDIT_ARCH_X86_64);
            reached[at + 1 + step->jt] |= !is_known || is_true ? bit : 0;
            reached[at + 1 + step->jf] |= !is_known || !is_true ? bit : 0;
        }
    }
    return false;
}

static bool refuse_for(const char *call, GError **error)
{
    return fail(error,
                "its seccomp filter could kill it at the system call %s; start it with "
                "LD_PRELOAD=libtrace.so instead",
                call);
}

static bool refuse_unread(GError **error)
{
    return fail(error, "it has a seccomp filter that could kill it, and reading that takes "
                       "CAP_SYS_ADMIN; run as root, and outside any container");
}

static bool judge_filters_of(pid_t tid, GHashTable *judged, GError **error)
{
    for (long index = 0;; index++) {
        static struct sock_filter steps[BPF_MAXINSNS];
        long count = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, steps);
        /* EINVAL is for a thread without filters. */
        if (count <= 0)
            return errno == ENOENT || errno == EINVAL || refuse_unread(error);
        if (!g_hash_table_add(judged, g_bytes_new(steps, (size_t)count * sizeof *steps)))
            continue;
        for (size_t i = 0, end = needed_count(tid); i < end; i++)
            if (may_harm(steps, (size_t)count, needed[i].number))
                return refuse_for(needed[i].name, error);
    }
}

static bool judge_filters(const struct stopped_process *process, G_GNUC_UNUSED void *data,
                          GError **error)
{
    g_autoptr(GHashTable) judged =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (size_t i = 0; i < process->thread_count; i++)
        if (!judge_filters_of(process->threads[i].tid, judged, error))
            return false;
    return true;
}

static bool shares_namespace(pid_t tid, const char *kind)
{
    g_autofree char *own_path = g_strdup_printf("/proc/self/ns/%s", kind);
    g_autofree char *other_path = g_strdup_printf("/proc/%d/ns/%s", tid, kind);
    struct stat own, other;
    return stat(own_path, &own) == 0 && stat(other_path, &other) == 0 && own.st_ino == other.st_ino;
}

/* The arguments make each call fail, if the filter lets it. */
static bool own_filters_are_harmless(pid_t tid, GError **error)
{
    for (size_t i = 0, end = needed_count(tid); i < end; i++) {
        pid_t child = fork();
        if (child == 0) {
            syscall(needed[i].number, -1L, -1L, -1L, -1L, -1L, -1L);
            _exit(0);
        }
        int status = 0;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            return refuse_for(needed[i].name, error);
    }
    return true;
}

bool seccomp_check(struct target *target, GError **error)
{
    long own_count = proc_status_number(getpid(), "Seccomp_filters");
    bool has_filters = false;
    bool has_only_ours = own_count > 0 && shares_namespace(target->tid, "mnt") &&
                         shares_namespace(target->tid, "pid");
    g_autoptr(GArray) ids = proc_thread_ids(target->pid);
    for (guint i = 0; i < ids->len; i++) {
        pid_t tid = g_array_index(ids, pid_t, i);
        long mode = proc_status_number(tid, "Seccomp");
        if (mode == SECCOMP_MODE_STRICT)
            return fail(error, "it is in seccomp's strict mode, which would kill it");
        has_filters |= mode == SECCOMP_MODE_FILTER;
        has_only_ours &= mode < 0 || proc_status_number(tid, "Seccomp_filters") == own_count;
    }
    if (!has_filters)
        return true;

    if (proc_status_number(getpid(), "Seccomp") <= 0)
        return target_while_stopped(target, judge_filters, NULL, error);
    /* A process with a filter may read none. But all in one container have its profile. */
    return has_only_ours ? own_filters_are_harmless(target->tid, error) : refuse_unread(error);
}
