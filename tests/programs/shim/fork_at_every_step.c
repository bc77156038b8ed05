/* Single-steps through allocator calls, and forks from the handler at each of the tracer's
 * instructions. Every child must finish the call. Prints how many did. For x86-64. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100 };

static struct dl_find_object tracer;
static volatile sig_atomic_t is_stepping, is_child, children, failures;
static void *volatile block;

/* A trap that is blocked would kill. */
static bool is_about_to_block_signals(const greg_t *registers)
{
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    return code[0] == 0x0f && code[1] == 0x05 && registers[REG_RAX] == SYS_rt_sigprocmask &&
           registers[REG_RDI] <= SIG_SETMASK && registers[REG_RDI] >= 0;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    void *pc = (void *)registers[REG_RIP];
    if (is_stepping && pc >= tracer.dlfo_map_start && pc < tracer.dlfo_map_end) {
        int status = 1;
        pid_t child = _Fork();
        is_child = child == 0;
        if (!is_child && (waitpid(child, &status, 0) != child || status != 0)) {
            dprintf(STDERR_FILENO, "status %d at %#tx\n", status,
                    (char *)pc - (char *)tracer.dlfo_map_start);
            failures++;
        }
        children++;
    }
    if (is_stepping && !is_child && !is_about_to_block_signals(registers))
        registers[REG_EFL] |= TRAP_FLAG;
    else
        registers[REG_EFL] &= ~TRAP_FLAG;
}

/* Each depth makes a new stack, which shares its outer frames with the one before. */
static __attribute__((noinline)) void allocate_below(int depth, bool steps)
{
    if (depth > 0) {
        allocate_below(depth - 1, steps);
    } else {
        is_stepping = steps;
        raise(SIGTRAP);
        block = malloc(24);
        free(block);
        is_stepping = false;
    }
    if (is_child)
        _exit(0);
}

int main(void)
{
    struct sigaction handler = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    if (_dl_find_object(dlsym(RTLD_DEFAULT, "malloc"), &tracer) ||
        sigaction(SIGTRAP, &handler, NULL))
        return 1;
    for (int depth = 4; depth < 8; depth++)
        allocate_below(depth, false);
    allocate_below(2, true);
    printf("%d\n", children - failures);
    return failures != 0;
}
#endif
