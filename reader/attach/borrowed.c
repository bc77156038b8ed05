#include "reader/attach/borrowed.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "reader/attach/runner.h"
#include "reader/attach/stacks.h"
#include "reader/base/containers.h"

enum {
    PAGE = 4096,
    SYSCALL_SIZE = 2,
    SYSCALL_STOP = SIGTRAP | 0x80,
    PATIENCE_US = 5 * G_USEC_PER_SEC,
    LARGEST_ERROR = 4095,
};

#define HAS_ENDED "it has ended"

/* The kernel repeats an interrupted system call only on its way out of a stop. This does the same.
 */
static struct runner_frame frame_for(const struct registers *registers)
{
    const struct user_regs_struct *r = &registers->general;
    struct runner_frame frame = {
        .rax = r->rax,
        .rbx = r->rbx,
        .rcx = r->rcx,
        .rdx = r->rdx,
        .rsi = r->rsi,
        .rdi = r->rdi,
        .rbp = r->rbp,
        .r8 = r->r8,
        .r9 = r->r9,
        .r10 = r->r10,
        .r11 = r->r11,
        .r12 = r->r12,
        .r13 = r->r13,
        .r14 = r->r14,
        .r15 = r->r15,
        .flags = r->eflags,
        .rip = r->rip,
    };
    if (registers_show_a_wait(registers)) {
        frame.rip -= SYSCALL_SIZE;
        frame.rax = -r->rax == CONTINUE_UNLESS_HANDLED ? SYS_restart_syscall : r->orig_rax;
        frame.wakes = -r->rax == CONTINUE_UNLESS_HANDLED || -r->rax == REPEAT_UNLESS_HANDLED;
    }
    return frame;
}

/* Of a thread in one of these, Linux before 5.1 tells the call's mask and not the thread's. */
static bool may_have_passing_mask(const struct registers *registers)
{
    switch (registers->general.orig_rax) {
    case SYS_rt_sigsuspend:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
        return true;
    default:
        return false;
    }
}

static void set_signal_mask(const struct borrowed *borrowed, uint64_t mask)
{
    if (borrowed->has_mask)
        ptrace(PTRACE_SETSIGMASK, borrowed->thread->tid, sizeof mask, &mask);
}

bool borrowed_begin(struct borrowed *borrowed, GError **error)
{
    const struct registers *registers = &borrowed->thread->registers;
    struct runner_frame frame = frame_for(registers), before;
    borrowed->frame = registers->stack_pointer - RED_ZONE - sizeof frame;
    frame.has_mask = borrowed->has_mask = !may_have_passing_mask(registers) &&
                                          ptrace(PTRACE_GETSIGMASK, borrowed->thread->tid,
                                                 sizeof frame.signal_mask, &frame.signal_mask) == 0;
    borrowed->signal_mask = frame.signal_mask;
    /* A write would also go into a guard page. */
    if (!target_read(borrowed->target, borrowed->frame, &before, sizeof before, NULL))
        return not_yet(error, "its thread's stack was full");
    /* With this option, a tracer that dies in a system call's stop leaves no SIGTRAP behind. */
    if (ptrace(PTRACE_SETOPTIONS, borrowed->thread->tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
        return fail(error, HAS_ENDED);
    return target_write(borrowed->target, borrowed->frame, &frame, sizeof frame, error);
}

static bool go_to(const struct borrowed *borrowed, uint64_t code, struct user_regs_struct general,
                  GError **error)
{
    general.rip = code;
    general.rsp = borrowed->frame;
    general.orig_rax = UINT64_MAX; /* or the kernel would repeat the interrupted call from there */
    if (!registers_set(borrowed->thread->tid, &general))
        return fail(error, HAS_ENDED);
    /* Only now that it will restore its mask by itself. */
    set_signal_mask(borrowed, BLOCKED_SIGNALS);
    return true;
}

/* Lets it run to the start or the end of its system call. As in inspect/stop.c, a stop is left on
 * the kernel's books. */
static bool step(const struct borrowed *borrowed, GError **error)
{
    pid_t tid = borrowed->thread->tid;
    siginfo_t report = {.si_status = PTRACE_EVENT_STOP << 8 | SIGTRAP};
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;
    while (report.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP)) {
        if (ptrace(PTRACE_SYSCALL, tid, 0, 0) != 0)
            return fail(error, HAS_ENDED);
        report.si_pid = 0;
        while (waitid(P_PID, (id_t)tid, &report, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
               !report.si_pid && g_get_monotonic_time() < deadline_us)
            g_usleep(1);
        if (!report.si_pid || report.si_code != CLD_TRAPPED)
            return fail(error, HAS_ENDED ", or does not run");
    }
    if (report.si_status == SYSCALL_STOP)
        return true;
    /* A signal came first. It is to find the thread where that was. */
    set_signal_mask(borrowed, borrowed->signal_mask);
    registers_set(tid, &borrowed->thread->registers.general);
    ptrace(PTRACE_DETACH, tid, 0, report.si_status >> 8 ? 0 : report.si_status);
    return not_yet(error, "signals kept coming");
}

bool borrowed_map(struct borrowed *borrowed, uint64_t *address, size_t size, int protection,
                  GError **error)
{
    struct registers registers = borrowed->thread->registers;
    struct user_regs_struct *general = &registers.general;
    general->rax = SYS_mmap;
    general->rdi = *address;
    general->rsi = size;
    general->rdx = (uint64_t)protection;
    general->r10 = MAP_PRIVATE | MAP_ANONYMOUS | (*address ? MAP_FIXED_NOREPLACE : 0);
    general->r8 = UINT64_MAX;
    general->r9 = 0;
    if (!go_to(borrowed, borrowed->code, *general, error) || !step(borrowed, error) ||
        !step(borrowed, error))
        return false;
    if (!registers_get(borrowed->thread->tid, &registers))
        return fail(error, HAS_ENDED);
    if (-general->rax <= LARGEST_ERROR)
        return fail(error, "it cannot map memory%s: %s", protection & PROT_EXEC ? " for code" : "",
                    g_strerror((int)-general->rax));
    *address = general->rax;
    return true;
}

/* The rest of the last page of a module's code is executable, and nothing uses it. */
static uint64_t padding_of(const struct remote_module *module, size_t size)
{
    uint64_t found = 0;
    FOR_EACH (const Elf64_Phdr, segment, module->segments) {
        uint64_t start = module->bias + segment->p_vaddr;
        uint64_t end = start + segment->p_memsz;
        uint64_t page_end = (end + PAGE - 1) & -(uint64_t)PAGE;
        if (segment->p_type != PT_LOAD)
            continue;
        if (found)
            return start >= found + size ? found : 0;
        if (segment->p_flags == (PF_R | PF_X) && page_end - end >= size)
            found = page_end - size;
    }
    return found;
}

/* The first mapping is made from such padding, which is then put back. */
static bool map_runner_code(struct borrowed *borrowed, GError **error)
{
    struct target *target = borrowed->target;
    size_t size = (size_t)(runner_start - runner_code);
    uint64_t padding = padding_of(target->libc, size);
    if (!padding)
        padding = padding_of(target->loader, size);
    if (!padding)
        padding = padding_of(target->modules->pdata[0], size);
    if (!padding)
        return fail(error, "its code has no room for the first instructions");
    if (any_thread_is_in(target, borrowed->process,
                         (struct address_range){padding, padding + size}))
        return not_yet(error, "one of its threads was at work for an earlier tracereader");

    g_autofree uint8_t *before = g_malloc(size);
    uint64_t runner = 0;
    borrowed->code = padding;
    if (!target_read(target, padding, before, size, error) ||
        !target_write(target, padding, runner_code, size, error) ||
        !borrowed_map(borrowed, &runner, PAGE, PROT_READ | PROT_EXEC, error) ||
        !target_write(target, runner, runner_code, (size_t)(runner_end - runner_code), error) ||
        !go_to(borrowed, runner + SYSCALL_SIZE, borrowed->thread->registers.general, error))
        return false;
    target->runner = runner;
    return target_write(target, padding, before, size, error);
}

bool borrowed_map_runner(struct borrowed *borrowed, GError **error)
{
    struct target *target = borrowed->target;
    if (!target->runner && !map_runner_code(borrowed, error))
        return false;
    borrowed->code = target->runner;
    return target->work_area ||
           borrowed_map(borrowed, &target->work_area, WORK_SIZE, PROT_READ | PROT_WRITE, error);
}

bool borrowed_send_off(struct borrowed *borrowed, GError **error)
{
    const struct target *target = borrowed->target;
    return target_write(target, borrowed->frame + FRAME_WORK_AREA, &target->work_area,
                        sizeof target->work_area, error) &&
           go_to(borrowed, target->runner + (uint64_t)(runner_start - runner_code),
                 borrowed->thread->registers.general, error);
}
