/* Every other way to make a thread or a process. */
// scenario: by_clone allocations=3 live_blocks=3
// scenario: sharing_memory allocations=2 live_blocks=2
// scenario: by_daemon allocations=1 live_blocks=1
// scenario: by_forkpty allocations=1 live_blocks=1
// scenario: by_shell allocations=2 live_blocks=2
// scenario: from_a_thread allocations=3 live_blocks=0
// scenario: generations allocations=30 live_blocks=30
// scenario: library_threads allocations=3 live_blocks=0
// scenario: main_thread_leaves_first allocations=2 live_blocks=0
// scenario: cancelled_at_once allocations=100 live_blocks=0 threads=101
#include "case.h"

#include <aio.h>
#include <fcntl.h>
#include <pty.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <threads.h>

static _Alignas(16) char stack[64 << 10];

static void leak(void)
{
    mark();
}

static int leak_in_clone(void *unused)
{
    (void)unused;
    return !mark();
}

static void by_clone(void)
{
    leak();
    check_exits_cleanly(clone(leak_in_clone, stack + sizeof stack, SIGCHLD, NULL));
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (!child)
        syscall(SYS_exit_group, !mark());
    check_exits_cleanly(child);
}

static int execute_in_clone(void *unused)
{
    (void)unused;
    execute_scenario("leak");
    return 1;
}

static int exit_in_clone(void *unused)
{
    (void)unused;
    _exit(0);
}

static void sharing_memory(void)
{
    char *top = stack + sizeof stack;
    check_exits_cleanly(clone(execute_in_clone, top, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
    check_exits_cleanly(clone(exit_in_clone, top, CLONE_VM | SIGCHLD, NULL));
    leak();
}

/* The daemon keeps the output open, so the test waits for it. */
static void by_daemon(void)
{
    CHECK(!daemon(0, 1));
    leak();
}

static void by_forkpty(void)
{
    int terminal;
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    REQUIRE(child >= 0);
    if (!child)
        _exit(!mark());
    check_exits_cleanly(child);
}

static void by_shell(void)
{
    CHECK(!setenv("SELF", program_invocation_name, true));
    CHECK(!system("\"$SELF\" leak"));
    FILE *pipe = popen("exec \"$SELF\" leak", "r");
    CHECK(pipe && !pclose(pipe));
}

static void start_thread_in_child(void)
{
    free(mark());
    run_in_thread(mark_once);
}

static void *fork_in_thread(void *unused)
{
    run_in_child(start_thread_in_child);
    return mark_once(unused);
}

static void from_a_thread(void)
{
    run_in_thread(fork_in_thread);
}

static void generations(void)
{
    static int depth;
    leak();
    if (++depth < 30)
        run_in_child(generations);
}

static sem_t notified;

static void notify(union sigval unused)
{
    (void)unused;
    free(mark());
    sem_post(&notified);
}

static int mark_in_c11_thread(void *unused)
{
    return mark_once(unused) != NULL;
}

static void library_threads(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify};
    timer_t timer;
    CHECK(!sem_init(&notified, 0, 0) && !timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
    CHECK(!sem_wait(&notified));

    static char byte;
    static struct aiocb request = {.aio_buf = &byte, .aio_nbytes = 1};
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    request.aio_sigevent = event;
    CHECK(!aio_read(&request) && !sem_wait(&notified));

    thrd_t thread;
    CHECK(thrd_create(&thread, mark_in_c11_thread, NULL) == thrd_success);
    CHECK(thrd_join(thread, NULL) == thrd_success);
}

static void *outlive(void *main_thread)
{
    CHECK(!pthread_join((pthread_t)main_thread, NULL));
    run_in_thread(mark_once);
    return mark_once(NULL);
}

static void main_thread_leaves_first(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, outlive, (void *)pthread_self()));
    pthread_exit(NULL);
}

/* Neither the allocator nor the tracer is a cancellation point. */
static void *allocate_while_cancelled(void *unused)
{
    CHECK(!pthread_cancel(pthread_self()));
    for (int i = 0; i < 2000; i++)
        free(malloc(1));
    free(mark());
    pthread_testcancel();
    return unused;
}

static void cancelled_at_once(void)
{
    for (int i = 0; i < 100; i++)
        run_in_thread(allocate_while_cancelled);
}

RUN_SCENARIO(SCENARIO(by_clone), SCENARIO(sharing_memory), SCENARIO(by_daemon),
             SCENARIO(by_forkpty), SCENARIO(by_shell), SCENARIO(from_a_thread),
             SCENARIO(generations), SCENARIO(library_threads), SCENARIO(main_thread_leaves_first),
             SCENARIO(cancelled_at_once), SCENARIO(leak))
