#include "reader/inspect/registers.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "reader/inspect/namespaces.h"
#include "reader/inspect/status.h"

/* Returns the size that was moved, or 0. */
static size_t move_set(enum __ptrace_request request, pid_t tid, long set, void *bytes, size_t size)
{
    struct iovec buffer = {bytes, size};
    return ptrace(request, tid, set, &buffer) == 0 ? buffer.iov_len : 0;
}

#if defined(__x86_64__)

enum {
    VECTOR_SET = NT_X86_XSTATE,
    EPOLL_PWAIT2 = 441,
    IO_URING_ENTER = 426,
};

static bool find_pointers(pid_t tid, struct registers *registers)
{
    (void)tid;
    registers->instruction_pointer = registers->general.rip;
    registers->stack_pointer = registers->general.rsp;
    registers->thread_pointer = registers->general.fs_base;
    return true;
}

uint32_t registers_by_dwarf_number(const struct registers *registers, uint64_t *values)
{
    const struct user_regs_struct *r = &registers->general;
    const uint64_t ordered[DWARF_GENERAL_REGISTERS] = {
        r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
        r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    memcpy(values, ordered, sizeof ordered);
    return (1U << DWARF_GENERAL_REGISTERS) - 1;
}

bool registers_show_a_wait(const struct registers *registers)
{
    long long error = -(long long)registers->general.rax;
    return (long long)registers->general.orig_rax >= 0 && error >= REPEAT_IF_HANDLER_SAYS &&
           error <= CONTINUE_UNLESS_HANDLED;
}

/* Those that signal(7) lists under stop signals, with their kin. When one of them fails with EINTR
 * it has done nothing, which is not true of every call. */
static bool is_broken_by_stops(long long call)
{
    switch (call) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case EPOLL_PWAIT2:
    case SYS_io_getevents:
    case IO_URING_ENTER:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    /* The rest only on a socket that has a timeout. */
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return true;
    default:
        return false;
    }
}

/* A filter that this process shares is a container's, and allows what debuggers need. */
static bool has_stricter_filter(pid_t tid)
{
    long filters = proc_status_number(tid, "Seccomp_filters"); /* since Linux 5.9 */
    return filters < 0 ? proc_status_number(tid, "Seccomp") > 0
                       : filters > proc_status_number(proc_own_id(), "Seccomp_filters");
}

void registers_repeat_broken_call(pid_t tid, pid_t id_in_proc, struct registers *registers)
{
    struct user_regs_struct *general = &registers->general;
    long long call = (long long)general->orig_rax, error = -(long long)general->rax;
    if (!(error == EINTR && is_broken_by_stops(call)) &&
        !(error == CONTINUE_UNLESS_HANDLED && call >= 0 && call != SYS_restart_syscall &&
          has_stricter_filter(id_in_proc)))
        return;
    general->rax = (unsigned long long)-REPEAT_UNLESS_HANDLED;
    registers_set(tid, general);
}

#else

enum { VECTOR_SET = NT_PRFPREG };

#if defined(__aarch64__)
static bool find_pointers(pid_t tid, struct registers *registers)
{
    registers->instruction_pointer = registers->general.pc;
    registers->stack_pointer = registers->general.sp;
    return move_set(PTRACE_GETREGSET, tid, NT_ARM_TLS, &registers->thread_pointer,
                    sizeof registers->thread_pointer);
}
#else
static bool find_pointers(pid_t tid, struct registers *registers)
{
    (void)tid, (void)registers;
    errno = ENOSYS;
    return false;
}
#endif

/* aarch64 lists them in that order. */
uint32_t registers_by_dwarf_number(const struct registers *registers, uint64_t *values)
{
    size_t size = DWARF_GENERAL_REGISTERS * sizeof *values;
    memcpy(values, &registers->general,
           size < sizeof registers->general ? size : sizeof registers->general);
    return UINT32_MAX;
}

bool registers_show_a_wait(const struct registers *registers)
{
    (void)registers;
    return false;
}

/* On aarch64 the result has replaced the call's first argument, and no tracer is shown the copy. */
void registers_repeat_broken_call(pid_t tid, pid_t id_in_proc, struct registers *registers)
{
    (void)tid, (void)id_in_proc, (void)registers;
}

#endif

bool registers_get(pid_t tid, struct registers *registers)
{
    return move_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers->general,
                    sizeof registers->general) &&
           find_pointers(tid, registers);
}

bool registers_set(pid_t tid, const struct user_regs_struct *general)
{
    return move_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, (void *)general, sizeof *general);
}

size_t registers_get_vectors(pid_t tid, void *bytes)
{
    size_t size = move_set(PTRACE_GETREGSET, tid, VECTOR_SET, bytes, VECTOR_REGISTERS_MAX_SIZE);
    /* A processor without XSAVE has only the older set. */
    return size ? size
                : move_set(PTRACE_GETREGSET, tid, NT_PRFPREG, bytes, VECTOR_REGISTERS_MAX_SIZE);
}
