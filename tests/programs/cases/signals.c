/* A timer's handler interrupts the tracer again and again. It lets the allocator itself finish,
 * which is not safe to interrupt. */
// scenario: handler_allocates allocations=500 live_blocks=0
// scenario: handler_maps allocations=500
// scenario: handler_forks_and_returns allocations=100 live_blocks=100
// scenario: handler_forks_and_stays allocations=100 may_lose_marked
// scenario: handler_forks_and_executes allocations=20
// scenario: handler_forks_allocates_and_returns allocations=200 may_lose_marked
// scenario: handler_jumps allocations=100 live_blocks=0
// scenario: handler_exits allocations=20
// scenario: handler_executes allocations=20
// scenario: handler_ends_thread allocations=50 threads=51
// scenario: signals_at_thread_start allocations=500 threads=501
#include "case.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

static Dl_info c_library;
static void (*action)(void);
static volatile sig_atomic_t remaining, is_child, timer_is_set;
static sigjmp_buf top;

static bool interrupted_c_library(const ucontext_t *context)
{
#ifdef __x86_64__
    void *pc = (void *)context->uc_mcontext.gregs[REG_RIP];
#else
    void *pc = (void *)context->uc_mcontext.pc;
#endif
    /* Its data, which has the standard streams, follows its code. */
    return pc >= c_library.dli_fbase && pc < (void *)stdout;
}

static void set_timer(void)
{
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL));
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    timer_is_set = false;
    /* A child that returns from here to the middle of churn() sets the timer once more. */
    if (remaining > 0 && !is_child && !interrupted_c_library(context)) {
        remaining--;
        action();
    }
}

static void prepare(void (*chosen)(void), int times)
{
    action = chosen;
    remaining = times;
    /* The first call sets the allocator up, partly in the loader, where the handler would act. */
    free(malloc(24));
    CHECK(dladdr((void *)getpid, &c_library));
    struct sigaction handler = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    CHECK(!sigaction(SIGALRM, &handler, NULL));
}

static void churn(void)
{
    while (remaining > 0 && !is_child) {
        if (!timer_is_set) {
            timer_is_set = true;
            set_timer();
        }
        free(malloc(24));
    }
}

static void interrupt(void (*chosen)(void), int times)
{
    prepare(chosen, times);
    churn();
}

static void allocate(void)
{
    free(realloc(malloc(MARK + 100), MARK));
}

static void handler_allocates(void)
{
    interrupt(allocate, 500);
}

static void map(void)
{
    CHECK(!munmap(mmap(NULL, MARK, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MARK));
    free(mark());
}

static void handler_maps(void)
{
    interrupt(map, 500);
}

static void fork_and_return(void)
{
    pid_t child = remaining % 2 ? fork() : _Fork();
    is_child = !child;
    if (child)
        check_exits_cleanly(child);
}

static void handler_forks_and_returns(void)
{
    interrupt(fork_and_return, 100);
    if (is_child)
        mark();
}

static void fork_and_stay(void)
{
    fork_and_return();
    if (is_child)
        _exit(!mark());
}

static void handler_forks_and_stays(void)
{
    interrupt(fork_and_stay, 100);
}

static void fork_allocate_and_return(void)
{
    fork_and_return();
    if (is_child)
        mark();
}

static void handler_forks_allocates_and_returns(void)
{
    interrupt(fork_allocate_and_return, 100);
    if (is_child)
        mark();
}

static void jump(void)
{
    siglongjmp(top, 1);
}

static void handler_jumps(void)
{
    prepare(jump, 100);
    if (sigsetjmp(top, true))
        free(mark());
    churn();
}

static void allocate_and_exit(void)
{
    exit(!mark());
}

static void allocate_and_execute(void)
{
    execute_scenario("allocate");
}

static void fork_and_execute(void)
{
    fork_and_return();
    if (is_child)
        allocate_and_execute();
}

static void handler_forks_and_executes(void)
{
    interrupt(fork_and_execute, 20);
}

static void interrupt_children(void (*chosen)(void))
{
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child)
            interrupt(chosen, 1);
        check_exits_cleanly(child);
    }
}

static void handler_exits(void)
{
    interrupt_children(allocate_and_exit);
}

static void handler_executes(void)
{
    interrupt_children(allocate_and_execute);
}

static void mask_timer(int how)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    CHECK(!pthread_sigmask(how, &timer, NULL));
}

static void end_thread(void)
{
    pthread_exit(mark());
}

static void *churn_until_ended(void *unused)
{
    free(malloc(24));
    mask_timer(SIG_UNBLOCK);
    interrupt(end_thread, 1);
    return unused;
}

static void handler_ends_thread(void)
{
    mask_timer(SIG_BLOCK);
    for (int i = 0; i < 50; i++)
        run_in_thread(churn_until_ended);
}

static void on_start_signal(int number)
{
    (void)number;
    free(mark());
    remaining = 1;
}

static void *wait_for_signal(void *unused)
{
    while (!remaining)
        usleep(10);
    return unused;
}

static void signals_at_thread_start(void)
{
    signal(SIGUSR1, on_start_signal);
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        remaining = 0;
        CHECK(!pthread_create(&thread, NULL, wait_for_signal, NULL));
        for (volatile int pause = 0; pause < i * 40; pause++) {
        }
        CHECK(!pthread_kill(thread, SIGUSR1));
        CHECK(!pthread_join(thread, NULL));
    }
}

RUN_SCENARIO(SCENARIO(handler_allocates), SCENARIO(handler_maps),
             SCENARIO(handler_forks_and_returns), SCENARIO(handler_forks_and_stays),
             SCENARIO(handler_forks_allocates_and_returns), SCENARIO(handler_jumps),
             SCENARIO(handler_forks_and_executes), SCENARIO(handler_exits),
             SCENARIO(handler_executes), SCENARIO(handler_ends_thread),
             SCENARIO(signals_at_thread_start), SCENARIO(allocate))
