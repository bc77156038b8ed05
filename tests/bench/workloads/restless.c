/* restless THREADS: allocates without pause until stdin ends, and checks all that a tracer could
 * spoil. It starts threads and children, maps memory, and takes signals. For each line of stdin, it
 * prints the longest time in ns for which a thread has stood still since the last. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 64, MOST_THREADS = 64, STEPS_PER_CHORE = 1 << 15 };

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s\n", #condition), abort()))

static atomic_bool is_done;
static _Atomic uint64_t longest_gap_ns;

static uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void *allocate_once(void *unused)
{
    void *volatile block = malloc(100);
    free(block);
    return unused;
}

static void do_chore(uint64_t number)
{
    if (number % 4 == 0) {
        pid_t child = fork();
        if (!child)
            _exit(allocate_once(NULL) != NULL);
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, allocate_once, NULL) && !pthread_join(thread, NULL));
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED && !munmap(page, 1));
}

static unsigned char *renew(unsigned char *block, size_t size, uint64_t choice)
{
    if (choice == 0)
        return realloc(block, size);
    free(block);
    if (choice == 1)
        return calloc(size, 1);
    return choice == 2 ? aligned_alloc(16, size) : malloc(size);
}

static void *work(void *seed)
{
    unsigned char *blocks[SLOTS] = {0};
    uint64_t random = (uintptr_t)seed, last_ns = now_ns();
    double steps_again = 0;
    for (uint64_t step = 0; !is_done; step++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        size_t slot = random >> 58;
        CHECK(!blocks[slot] || blocks[slot][15] == slot);
        CHECK(blocks[slot] = renew(blocks[slot], 16 + (random >> 40 & 0x3f0), random >> 33 & 7));
        memset(blocks[slot], (int)slot, 16);
        /* Some time is spent outside the C library, with values in registers and in errno. */
        *(volatile int *)&errno = EDOM;
        for (int i = 0; i < 16; i++)
            steps_again += 0.0625;
        CHECK(steps_again == (double)(step + 1) && *(volatile int *)&errno == EDOM);
        if (step % 256 == 0) {
            uint64_t gap_ns = now_ns() - last_ns;
            longest_gap_ns = gap_ns > longest_gap_ns ? gap_ns : longest_gap_ns;
            if (step % STEPS_PER_CHORE == 0)
                do_chore(step / STEPS_PER_CHORE);
            last_ns = now_ns();
        }
    }
    for (size_t i = 0; i < SLOTS; i++)
        free(blocks[i]);
    return NULL;
}

static void do_nothing(int number)
{
    (void)number;
}

static void *read_lines(void *unused)
{
    for (int letter; (letter = getchar()) != EOF; fflush(stdout))
        if (letter == '\n')
            printf("%lu\n", (unsigned long)atomic_exchange(&longest_gap_ns, 0));
    is_done = 1;
    return unused;
}

static void read_in_handler(int number)
{
    (void)number;
    read_lines(NULL);
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    CHECK(count >= 1 && count <= MOST_THREADS);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = read_in_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], NULL, work, (void *)(i + 1)));
    /* A thread in a handler cannot be borrowed, so a tracer has to take a busy one. */
    raise(SIGUSR1);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("intact");
}
