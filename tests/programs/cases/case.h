/* Shared by the cases. A "marked" block has a size that nothing else allocates. test_cases.py
 * explains the lines at the top of each case. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MARK = 7744, STATUS_SKIPPED = 77 };

#ifdef __clang__
#define KEEP __attribute__((noinline, unused))
#else
#define KEEP __attribute__((noinline, noclone, unused))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define CHECK(condition) ((condition) ? (void)0 : fail_check(__LINE__, #condition))

/* For what the machine or the user's rights may not allow. */
#define REQUIRE(condition) ((condition) ? (void)0 : _exit(STATUS_SKIPPED))

__attribute__((noreturn)) static inline void fail_check(int line, const char *condition)
{
    dprintf(STDERR_FILENO, "line %d: %s is false\n", line, condition);
    _exit(1);
}

static KEEP void *mark(void)
{
    void *block = malloc(MARK);
    CHECK(block);
    return block;
}

static inline void mark_and_free(int times)
{
    for (int i = 0; i < times; i++)
        free(mark());
}

static inline void check_exits_cleanly(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline void run_in_child(void (*function)(void))
{
    pid_t child = fork();
    if (!child) {
        function();
        _exit(0);
    }
    check_exits_cleanly(child);
}

static inline void *mark_once(void *unused)
{
    free(mark());
    return unused;
}

static inline void run_in_thread(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, routine, NULL) && !pthread_join(thread, NULL));
}

/* A case with several scenarios runs the one that its first argument names. */
struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function)  \
    {                       \
#function, function \
    }

#define RUN_SCENARIO(...)                                                 \
    int main(int argc, char **argv)                                       \
    {                                                                     \
        static const struct scenario scenarios[] = {__VA_ARGS__, {0, 0}}; \
        const struct scenario *chosen = scenarios;                        \
        CHECK(argc > 1);                                                  \
        while (chosen->name && strcmp(chosen->name, argv[1]) != 0)        \
            chosen++;                                                     \
        CHECK(chosen->name);                                              \
        chosen->run();                                                    \
    }

static inline void execute_scenario(const char *name)
{
    execl(program_invocation_name, program_invocation_name, name, NULL);
    CHECK(false);
}
