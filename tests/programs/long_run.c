/* Runs that outlast a small ring. It does what each argument says, in order:
 *
 *     spike      holds 200 blocks of 1 MiB for a moment
 *     serve=N    N rounds of a 4 MiB cache that turns over, a leak of 10 pages, and churn
 *     random=N   20,000 calls at random, from the seed N
 *     sizes      100,000 blocks of as many sizes, of which every thousandth is kept
 *     threads=N  N threads free each other's blocks, and each leaves one of 1,000 bytes
 *     crowd=N    N threads are alive at once, and each holds one block of 100 bytes meanwhile
 *     signals    churns until a handler has kept 200 blocks of 300 bytes
 *     fill=N     holds N MiB, in blocks of 4,000 bytes
 *     wait       prints its pid, and reads a line
 *     kill       ends by SIGKILL
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define NAMED static __attribute__((noinline))

enum { PAGE = 4096, SLOTS = 1024, MOST_THREADS = 10000, SMALL_STACK = 64 << 10 };

static void *volatile sink;
static void *_Atomic slots[SLOTS];
static pthread_barrier_t all_hold;
static volatile sig_atomic_t signals_handled;

NAMED void spike(void)
{
    static void *blocks[200];
    for (int i = 0; i < 200; i++)
        blocks[i] = malloc(1 << 20);
    usleep(20000);
    for (int i = 0; i < 200; i++)
        free(blocks[i]);
}

NAMED void leak(void)
{
    sink = malloc(PAGE);
}

NAMED void put_in_cache(unsigned slot)
{
    free(slots[slot]);
    slots[slot] = malloc(PAGE);
}

NAMED void churn(void)
{
    void *volatile block = malloc(64);
    free(block);
}

NAMED void serve(unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < SLOTS; i++)
            put_in_cache(i);
        for (int i = 0; i < 10; i++)
            leak();
        for (int i = 0; i < 2000; i++)
            churn();
        usleep(5000);
    }
}

NAMED void change_at_depth(unsigned *seed, int depth)
{
    static void *blocks[SLOTS];
    if (depth > 0) {
        change_at_depth(seed, depth - 1);
        sink = NULL;
        return;
    }
    void **block = &blocks[rand_r(seed) % SLOTS];
    size_t size = rand_r(seed) % ((size_t)16 << rand_r(seed) % 14);
    int choice = rand_r(seed) % 5;
    if (choice == 0) {
        *block = realloc(*block, size);
    } else if (choice == 1) {
        sink = realloc(*block, (size_t)1 << 60); /* fails, and leaves the block */
    } else {
        free(*block);
        *block = choice == 2 ? malloc(size) : choice == 3 ? aligned_alloc(64, size) : NULL;
    }
}

NAMED void use_many_sizes(void)
{
    for (size_t size = 1; size <= 100000; size++) {
        sink = malloc(size);
        if (size % 1000 != 999)
            free(sink);
    }
}

NAMED void *swap_blocks(void *number)
{
    unsigned seed = (unsigned)(size_t)number;
    for (int i = 0; i < 100000; i++) {
        void *block = malloc((size_t)8 << rand_r(&seed) % 8);
        free(atomic_exchange(&slots[rand_r(&seed) % SLOTS], block));
    }
    return malloc(1000);
}

NAMED void *hold_block(void *unused)
{
    void *volatile block = malloc(100);
    pthread_barrier_wait(&all_hold);
    free(block);
    return unused;
}

static void run_threads(size_t count, void *(*routine)(void *))
{
    static pthread_t threads[MOST_THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK);
    pthread_barrier_init(&all_hold, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, routine, (void *)i))
            abort();
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++)
        free(atomic_exchange(&slots[i], NULL));
}

/* The churn never gets past the thread's cache, and this never uses it, so glibc survives. */
static void keep_in_handler(int number)
{
    (void)number;
    if (signals_handled < 200) {
        sink = malloc(300); /* NOLINT(bugprone-signal-handler) */
        signals_handled++;
    }
}

static void churn_under_signals(void)
{
    churn();
    signal(SIGALRM, keep_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (signals_handled < 200)
        churn();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

NAMED void fill(size_t mebibytes)
{
    for (size_t i = 0; i < (mebibytes << 20) / 4000; i++)
        if (!(sink = malloc(4000)))
            abort();
}

static void wait_for_line(void)
{
    char line[16];
    int length = snprintf(line, sizeof line, "%d\n", getpid());
    if (write(STDOUT_FILENO, line, length) != length)
        abort();
    while (read(STDIN_FILENO, line, 1) == 1 && line[0] != '\n') {
    }
}

static int is(const char *argument, const char *verb)
{
    return strncmp(argument, verb, strlen(verb)) == 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *value = strchr(argv[i], '=');
        unsigned number = value ? strtoul(value + 1, NULL, 10) : 0;
        if (is(argv[i], "spike"))
            spike();
        else if (is(argv[i], "serve"))
            serve(number);
        else if (is(argv[i], "sizes"))
            use_many_sizes();
        else if (is(argv[i], "threads"))
            run_threads(number, swap_blocks);
        else if (is(argv[i], "crowd"))
            run_threads(number, hold_block);
        else if (is(argv[i], "signals"))
            churn_under_signals();
        else if (is(argv[i], "fill"))
            fill(number);
        else if (is(argv[i], "wait"))
            wait_for_line();
        else if (is(argv[i], "kill"))
            raise(SIGKILL);
        for (int calls = 0; is(argv[i], "random") && calls < 20000; calls++)
            change_at_depth(&number, rand_r(&number) % 12);
    }
    return 0;
}
