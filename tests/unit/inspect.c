/* Stopping and looking into children of this test. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reader/inspect/memory.h"
#include "reader/inspect/memory_map.h"
#include "reader/inspect/status.h"
#include "reader/inspect/stop.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 30, NOBODY = 65534 };

static struct {
    atomic_int is_ready, is_held, steps, signals;
} * shared;
static int wake_up[2];
static const char constant[] = "before";

static pid_t start_child(void (*run)(void))
{
    memset(shared, 0, sizeof *shared);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, getppid());
        run();
        _exit(0);
    }
    while (!shared->is_ready)
        g_usleep(100);
    return pid;
}

static int status_of(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static void end_child(pid_t pid)
{
    kill(pid, SIGKILL);
    assert_int_equal(WTERMSIG(status_of(pid)), SIGKILL);
}

static void await_state(pid_t tid, char wanted)
{
    for (;; g_usleep(100)) {
        g_autofree char *state = proc_status_field(tid, "State");
        if (*state == wanted)
            return;
    }
}

static bool do_nothing(const struct stopped_process *process, void *data, GError **error)
{
    (void)process, (void)data, (void)error;
    return true;
}

static void *step_for_ever(void *unused)
{
    for (shared->is_ready = true;; g_usleep(100))
        shared->steps++;
    return unused;
}

static void step(void)
{
    step_for_ever(NULL);
}

static void await_a_step(void)
{
    for (int before = shared->steps; shared->steps == before;)
        g_usleep(100);
}

static void *hand_on(void *unused)
{
    pthread_t next;
    pthread_detach(pthread_self());
    shared->steps++;
    pthread_create(&next, NULL, hand_on, NULL);
    return unused;
}

static void relay_threads(void)
{
    pthread_t first;
    pthread_create(&first, NULL, hand_on, NULL);
    shared->is_ready = true;
    pthread_exit(NULL);
}

static bool stands_still(const struct stopped_process *process, void *data, GError **error)
{
    (void)data;
    int before = shared->steps;
    g_usleep(1000);
    g_autoptr(GArray) map = memory_map_read(process->pid, error);
    for (size_t i = 0; map && i < process->thread_count; i++) {
        const struct registers *registers = &process->threads[i].registers;
        if (!memory_map_find(map, registers->instruction_pointer)->is_executable ||
            !memory_map_find(map, registers->stack_pointer)->is_writable)
            return false;
    }
    return map && shared->steps == before;
}

static void threads_that_come_and_go_all_stop(void **state)
{
    (void)state;
    pid_t pid = start_child(relay_threads);
    for (int round = 0; round < ROUNDS; round++) {
        assert_true(process_while_stopped(pid, stands_still, NULL, NULL, NULL));
        await_a_step();
    }
    end_child(pid);
}

static void count_signal(int number)
{
    (void)number;
    shared->signals++;
}

static void count_signals(void)
{
    signal(SIGRTMIN, count_signal);
    step();
}

static void *send_signals(void *pid)
{
    for (int i = 0; i < 20 * ROUNDS; i++, g_usleep(10))
        kill(*(pid_t *)pid, SIGRTMIN);
    return NULL;
}

static void no_signal_is_lost(void **state)
{
    (void)state;
    pid_t pid = start_child(count_signals);
    GThread *sender = g_thread_new("sender", send_signals, &pid);
    for (int round = 0; round < 5 * ROUNDS; round++)
        assert_true(process_while_stopped(pid, do_nothing, NULL, NULL, NULL));
    g_thread_join(sender);
    await_a_step();
    await_a_step();
    assert_int_equal(shared->signals, 20 * ROUNDS);
    end_child(pid);
}

#ifdef __x86_64__
static void wait_in_epoll(void)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, wake_up[0], &event);
    shared->is_ready = true;
    _exit(epoll_wait(poller, &event, 1, -1) == 1 ? 0 : errno);
}

static void poll_in_sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    bool is_confined = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                             &(struct sock_fprog){G_N_ELEMENTS(rules), rules}) == 0;
    shared->is_ready = true;
    _exit(poll(&(struct pollfd){wake_up[0], POLLIN, 0}, 1, 100000) != 1 || !is_confined);
}

static void stop_during(void (*wait)(void))
{
    assert_int_equal(pipe(wake_up), 0);
    pid_t pid = start_child(wait);
    await_state(pid, 'S');
    assert_true(process_while_stopped(pid, do_nothing, NULL, NULL, NULL));
    assert_int_equal(write(wake_up[1], "", 1), 1);
    assert_int_equal(status_of(pid), 0);
}

static void a_wait_is_not_broken(void **state)
{
    (void)state;
    stop_during(wait_in_epoll);
    stop_during(poll_in_sandbox);
}
#endif

static void a_stopped_job_stays_stopped(void **state)
{
    (void)state;
    pid_t pid = start_child(step);
    kill(pid, SIGSTOP);
    await_state(pid, 'T');
    int before = shared->steps;
    assert_true(process_while_stopped(pid, do_nothing, NULL, NULL, NULL));
    await_state(pid, 'T');
    assert_int_equal(shared->steps, before);
    kill(pid, SIGCONT);
    await_a_step();
    end_child(pid);
}

static bool hold_for_ever(const struct stopped_process *process, void *data, GError **error)
{
    (void)process, (void)data, (void)error;
    for (shared->is_held = true;;)
        pause();
    return false;
}

static void a_second_tracer_is_refused_and_a_dead_one_lets_go(void **state)
{
    (void)state;
    pid_t pid = start_child(step);
    pid_t holder = fork();
    if (holder == 0)
        _exit(process_while_stopped(pid, hold_for_ever, NULL, NULL, NULL));
    while (!shared->is_held)
        g_usleep(100);
    g_autoptr(GError) error = NULL;
    assert_false(process_while_stopped(pid, do_nothing, NULL, NULL, &error));
    assert_non_null(strstr(error->message, "already traced by"));
    end_child(holder);
    await_a_step();
    end_child(pid);
}

static void memory_is_read_and_written(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[0] = 'x';
    mprotect(pages + 2 * page, page, PROT_NONE);
    pid_t pid = start_child(step);
    struct process_memory *memory = process_memory_open(pid, NULL);

    uint64_t entries[2];
    assert_true(process_memory_pages(memory, (uintptr_t)pages, entries, 2));
    assert_true(entries[0] & PAGE_IS_PRESENT);
    assert_false(entries[1] & PAGE_IS_PRESENT);
    g_autofree char *copy = g_malloc(3 * page);
    assert_int_equal(process_memory_read(memory, (uintptr_t)pages, copy, 3 * page), 2 * page);
    assert_int_equal(copy[0], 'x');

    assert_true(process_memory_write(memory, (uintptr_t)constant, "after!", 6, NULL));
    process_memory_read(memory, (uintptr_t)constant, copy, sizeof constant);
    assert_string_equal(copy, "after!");
    assert_false(process_memory_write(memory, 0, "", 1, NULL));
    process_memory_close(memory);
    end_child(pid);

    g_autoptr(GError) error = NULL;
    assert_null(process_memory_open(pid, &error));
    assert_non_null(strstr(error->message, "not running"));
}

static void step_undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    step();
}

static void a_lack_of_permission_is_explained(void **state)
{
    (void)state;
    pid_t pid = start_child(step_undumpable);
    pid_t asker = fork();
    if (asker == 0) {
        const char *reason = setuid(NOBODY) == 0 ? "another user" : "undumpable";
        GError *error = NULL;
        _exit(process_while_stopped(pid, do_nothing, NULL, NULL, &error) ||
              !strstr(error->message, reason));
    }
    assert_int_equal(status_of(asker), 0);
    end_child(pid);
}

int main(void)
{
    alarm(120);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_come_and_go_all_stop),
        cmocka_unit_test(no_signal_is_lost),
#ifdef __x86_64__
        cmocka_unit_test(a_wait_is_not_broken),
#endif
        cmocka_unit_test(a_stopped_job_stays_stopped),
        cmocka_unit_test(a_second_tracer_is_refused_and_a_dead_one_lets_go),
        cmocka_unit_test(memory_is_read_and_written),
        cmocka_unit_test(a_lack_of_permission_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
