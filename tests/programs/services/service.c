/* service THREADS: threads allocate, resize and free each other's blocks until stdin ends, checking
 * their contents. The main thread obeys a command a line, and answers each with a pid:
 *
 *     keep SIZE   allocates a block for good
 *     hold SIZE   allocates a thousand blocks
 *     drop        frees those
 *     churn N     allocates and frees N blocks of CHURNED bytes
 *     fork        starts an idle child, which first churns; answers with its pid
 *     spawn       the same, but the child executes this program afresh
 *     retire      ends the main thread, leaving another to wait for the end of stdin
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 64, SLOTS = 256, HELD = 1000, CHURNED = 5555, CHILD_CHURN = 20000 };
/* The threads' blocks, and no others, have these sizes. */
enum { SMALLEST = 2000, SIZES = 1000 };

static size_t *_Atomic slots[SLOTS];
static void *held[HELD];
static void *volatile kept;
static atomic_bool stopping;

static size_t *fill(size_t *block, size_t size)
{
    block[0] = size;
    block[size / sizeof *block - 1] = ~size;
    return block;
}

static void check(const size_t *block)
{
    if (block && block[block[0] / sizeof *block - 1] != ~block[0])
        abort();
}

static void *work(void *seed)
{
    for (unsigned long random = (unsigned long)seed; !stopping;) {
        random = random * 6364136223846793005UL + 1442695040888963407UL;
        size_t size = SMALLEST + (random >> 40) % SIZES;
        size_t *block = atomic_exchange(&slots[random >> 56], fill(malloc(size), size));
        check(block);
        if (block && (random >> 32) % 4 == 0)
            block = fill(realloc(block, size), size);
        free(block);
        if ((random >> 20) % 512 == 0)
            usleep(100);
    }
    return NULL;
}

static void churn(long count)
{
    for (long i = 0; i < count; i++) {
        kept = malloc(CHURNED);
        free(kept);
    }
}

static void *wait_for_end(void *unused)
{
    while (getchar() != EOF)
        continue;
    return unused;
}

/* Without stdio's allocations. */
static void answer(void)
{
    char line[16];
    if (write(STDOUT_FILENO, line, snprintf(line, sizeof line, "%d\n", getpid())) < 0)
        abort();
}

static void be_child(void)
{
    churn(CHILD_CHURN);
    answer();
    for (;;)
        pause();
}

static void obey(const char *line, char *self)
{
    long number = strtol(line + strcspn(line, " "), NULL, 10);
    if (strncmp(line, "keep", 4) == 0)
        kept = malloc(number); /* the kept block */
    else if (strncmp(line, "churn", 5) == 0)
        churn(number);
    for (int i = 0; i < HELD && strncmp(line, "hold", 4) == 0; i++)
        held[i] = malloc(number);
    for (int i = 0; i < HELD && strcmp(line, "drop\n") == 0; i++)
        free(held[i]);

    bool spawns = strcmp(line, "spawn\n") == 0;
    if (!spawns && strcmp(line, "fork\n") != 0) {
        answer();
    } else if (fork() == 0) {
        if (spawns)
            execl(self, self, "child", NULL);
        be_child();
    }
    pthread_t heir;
    if (strcmp(line, "retire\n") == 0 && pthread_create(&heir, NULL, wait_for_end, NULL) == 0)
        pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "child") == 0)
        be_child();
    pthread_t threads[MOST_THREADS];
    long count = argc == 2 ? strtol(argv[1], NULL, 10) % MOST_THREADS : 0;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (char line[64]; fgets(line, sizeof line, stdin);)
        obey(line, argv[0]);

    stopping = true;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++) {
        check(slots[i]);
        free(slots[i]);
    }
    puts("intact");
    return 0;
}
