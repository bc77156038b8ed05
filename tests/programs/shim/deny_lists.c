/* deny_lists PRELOAD PROGRAM...: as a service manager does, installs a filter that kills for the
 * groups of calls that services are commonly denied, and only then starts a traced program. */
#include "tests/programs/cases/case.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const unsigned denied[] = {
    /* locking memory */
    SYS_mlock,
    SYS_mlock2,
    SYS_mlockall,
    SYS_munlock,
    SYS_munlockall,
    /* resources */
    SYS_setrlimit,
    SYS_setpriority,
    SYS_sched_setaffinity,
    SYS_mbind,
    SYS_set_mempolicy,
    /* communication and debugging */
    SYS_memfd_create,
    SYS_pipe2,
    SYS_shmget,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_ptrace,
    SYS_perf_event_open,
    SYS_socket,
    /* writing back, owners and timers */
    SYS_msync,
    SYS_fsync,
    SYS_fdatasync,
    SYS_fchown,
    SYS_fchownat,
    SYS_setitimer,
    SYS_timer_create,
    /* those that few lists of allowed calls have */
    SYS_mincore,
    SYS_remap_file_pages,
    SYS_userfaultfd,
    SYS_kcmp,
};

enum { DENIED_COUNT = sizeof denied / sizeof *denied };

int main(int argc, char **argv)
{
    struct sock_filter code[DENIED_COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    for (unsigned i = 0; i < DENIED_COUNT; i++)
        code[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denied[i], DENIED_COUNT - i, 0);
    code[DENIED_COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    code[DENIED_COUNT + 2] =
        (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    CHECK(argc > 2 && !setenv("LD_PRELOAD", argv[1], true) &&
          !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(
        !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){DENIED_COUNT + 3, code}));
    CHECK(!execv(argv[2], argv + 2));
}
