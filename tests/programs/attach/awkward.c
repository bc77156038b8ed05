/* Each scenario says "ready", and is then in its awkward place until stdin ends. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void wait_here(void)
{
    char byte;
    say("ready\n");
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

/* For one that has waited for a line. */
static void finish(void)
{
    wait_here();
    mark_and_free(1);
    say("intact\n");
}

static int wait_in_callback(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    wait_here();
    return 1;
}

static void holding_loaders_lock(void)
{
    dl_iterate_phdr(wait_in_callback, NULL);
    finish();
}

static void wait_in_handler(int number)
{
    (void)number;
    wait_here(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it only reads and writes */
}

static void in_handler(void)
{
    CHECK(signal(SIGUSR1, wait_in_handler) != SIG_ERR && !raise(SIGUSR1));
    finish();
}

#ifdef OWN_MALLOC
static pthread_mutex_t heap_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static _Alignas(16) char heap[1 << 20];
static size_t heap_used;

static KEEP void *take(size_t size)
{
    CHECK(!pthread_mutex_lock(&heap_lock));
    if (size == 1)
        wait_here();
    void *block = heap + heap_used;
    heap_used += (size + 15) / 16 * 16;
    CHECK(!pthread_mutex_unlock(&heap_lock));
    return block;
}

/* These end in a jump, and so are not on the stack. */
KEEP void *malloc(size_t size)
{
    return take(size);
}

KEEP void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

KEEP void *realloc(void *block, size_t size)
{
    return block ? memmove(take(size), block, size) : take(size);
}

KEEP void free(void *block)
{
#ifndef EMPTY_FREE
    if (block)
        *(volatile char *)block = 0;
#endif
    (void)block;
}
#endif

static void holding_allocators_lock(void)
{
    CHECK(malloc(1));
    finish();
}

static void *wait_in_poll(void *unused)
{
    CHECK(poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1000000) == 1);
    return unused;
}

static void waiting_in_poll(void)
{
    say("ready\n");
    wait_in_poll(NULL);
    say("intact\n");
}

static void waiting_in_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event));
    say("ready\n");
    CHECK(epoll_wait(set, &event, 1, 1000000) == 1);
    say("intact\n");
}

static void with_errors_pending(void)
{
    sigset_t mask;
    CHECK(!sigemptyset(&mask) && !sigaddset(&mask, SIGUSR2) &&
          !sigprocmask(SIG_BLOCK, &mask, NULL));
    CHECK(!dlopen("/no/such/library", RTLD_NOW));
    errno = EDOM;
    wait_here();
    CHECK(errno == EDOM);
    const char *message = dlerror();
    CHECK(message && strstr(message, "/no/such/library"));
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGUSR2) &&
          !sigismember(&mask, SIGUSR1));
    say("intact\n");
}

static void *finish_alone(void *unused)
{
    finish();
    exit(unused != NULL);
}

static void first_thread_gone(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, finish_alone, NULL));
    pthread_exit(NULL);
}

static void joining_later(void)
{
    pthread_t thread;
    wait_here();
    CHECK(!pthread_create(&thread, NULL, finish_alone, NULL));
    pthread_join(thread, NULL);
}

static void with_small_files(void)
{
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}));
    finish();
}

static void answer_with(unsigned number, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
          !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}));
}

static void killed_for_memfd(void)
{
    answer_with(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
    answer_with(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    finish();
}

/* Any stop makes a thread in poll call this. */
static void killed_for_restart(void)
{
    answer_with(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
    waiting_in_poll();
}

static void denied_memfd(void)
{
    answer_with(SYS_memfd_create, SECCOMP_RET_ERRNO | EPERM);
    answer_with(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    finish();
}

RUN_SCENARIO(SCENARIO(holding_loaders_lock), SCENARIO(in_handler),
             SCENARIO(holding_allocators_lock), SCENARIO(waiting_in_poll),
             SCENARIO(waiting_in_epoll), SCENARIO(with_errors_pending), SCENARIO(first_thread_gone),
             SCENARIO(joining_later), SCENARIO(with_small_files), SCENARIO(killed_for_memfd),
             SCENARIO(killed_for_restart), SCENARIO(denied_memfd))
