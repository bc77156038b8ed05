/* Makes memory resident in the way that its argument names, prints the pids of its processes, and
 * goes on until its input ends. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, PAGE = 4096, THREADS = 4, WORKERS = 3 };

static void *volatile kept;
static char zeroed[6 * MIB];
static pthread_barrier_t all_done;

static void *touch(void *memory, size_t size)
{
    for (size_t i = 0; i < size; i += PAGE)
        ((volatile char *)memory)[i] = 1;
    return kept = memory;
}

static void await_end_of_input(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
}

/* With a small ring, a recorder has to keep up with this, and so sees that much time pass. */
static void churn_for(int milliseconds)
{
    for (int i = 0; i < milliseconds; i += 10) {
        for (int j = 0; j < 2000; j++)
            free(kept = malloc(100));
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void spike(int milliseconds_after)
{
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    void *block = touch(malloc((size_t)64 * MIB), (size_t)64 * MIB);
    churn_for(500);
    free(block);
    churn_for(milliseconds_after);
}

static void start_workers(void)
{
    touch(malloc((size_t)48 * MIB), (size_t)48 * MIB);
    for (int i = 0; i < WORKERS; i++) {
        if (fork())
            continue;
        touch(malloc((size_t)8 * MIB), (size_t)8 * MIB);
        churn_for(300);
        await_end_of_input();
        exit(0);
    }
}

/* Every 16th block keeps its neighbours' pages from going back, whatever the allocator. */
static void *use_stack_and_fragment(void *unused)
{
    enum { BLOCKS = 32768, SIZE = 256, STRIDE = 16 };
    char on_stack[2 * MIB];
    touch(on_stack, sizeof on_stack);
    char **blocks = (char **)on_stack;
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = touch(malloc(SIZE), SIZE);
    for (int i = 0; i < BLOCKS; i++)
        if (i % STRIDE)
            free(blocks[i]);
    pthread_barrier_wait(&all_done);
    return idle(unused);
}

static void half_used_block(void)
{
    touch(malloc((size_t)24 * MIB), (size_t)12 * MIB);
}

static void map_sparsely(void)
{
    touch(mmap(NULL, (size_t)64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
          (size_t)10 * MIB);
}

/* Reading maps the kernel's page of zeros, which is no one's resident memory. */
static void map_and_only_read(void)
{
    const volatile char *memory =
        mmap(NULL, (size_t)16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < (size_t)16 * MIB; i += PAGE)
        (void)memory[i];
}

static void *map_shared(int fd, size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
                0);
}

static void use_every_part(const char *path)
{
    pthread_barrier_init(&all_done, NULL, THREADS + 1);
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, use_stack_and_fragment, NULL);
    half_used_block();
    map_sparsely();
    map_and_only_read();
    touch(zeroed, sizeof zeroed);
    touch(map_shared(-1, (size_t)5 * MIB), (size_t)5 * MIB);
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, (off_t)20 * MIB) != 0)
        abort();
    touch(map_shared(fd, (size_t)20 * MIB), (size_t)20 * MIB);
    pthread_barrier_wait(&all_done);
}

static pthread_t first_thread;

static void *outlive_first_thread(void *unused)
{
    pthread_join(first_thread, NULL);
    touch(malloc((size_t)48 * MIB), (size_t)48 * MIB);
    await_end_of_input();
    return unused;
}

static void end_first_thread(void)
{
    first_thread = pthread_self();
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_first_thread, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    /* Huge pages would make resident what was not touched. */
    if (argc < 3 || prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0)
        return 2;
    if (strcmp(argv[1], "spike") == 0)
        spike((int)strtol(argv[2], NULL, 10));
    else if (strcmp(argv[1], "workers") == 0)
        start_workers();
    else if (strcmp(argv[1], "headless") == 0)
        end_first_thread();
    else
        use_every_part(argv[2]);
    await_end_of_input();
    while (wait(NULL) > 0)
        continue;
    return 0;
}
