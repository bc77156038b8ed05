/* One buffer that grows in each of 300 rounds, by the second argument's bytes. The first says how:
 *
 *     resize     by realloc
 *     contend    by realloc, over and over, while another thread keeps the history going
 *     rebuild    it is freed, and then allocated larger
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMED static __attribute__((noinline))

enum { ROUNDS = 300, ROUND_US = 2000, RESIZES_PER_ROUND = 5000 };

static void *volatile buffer;

NAMED void resize(size_t size)
{
    buffer = realloc(buffer, size);
    usleep(ROUND_US);
}

NAMED void contend(size_t size)
{
    for (int i = 0; i < RESIZES_PER_ROUND; i++)
        buffer = realloc(buffer, size);
}

NAMED void rebuild(size_t size)
{
    free(buffer);
    buffer = malloc(size);
    usleep(ROUND_US);
}

/* Its blocks are empty, so the heap's level is the buffer's alone. */
static void *churn(void *unused)
{
    for (;;) {
        void *volatile block = malloc(0); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
        free(block);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void (*grow)(size_t) = strcmp(argv[1], "resize") == 0    ? resize
                           : strcmp(argv[1], "contend") == 0 ? contend
                                                             : rebuild;
    pthread_t other;
    if (grow == contend && pthread_create(&other, NULL, churn, NULL))
        abort();
    for (size_t round = 1; round <= ROUNDS; round++)
        grow(round * strtoul(argv[2], NULL, 10));
    return 0;
}
