/* Three children: one has a large heap for a while, one leaks through two callers, and one aborts.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

/* It keeps the block, so it is no wrapper. */
__attribute__((noinline)) static void remember(size_t size)
{
    kept = malloc(size); /* the site */
    kept = NULL;
}

__attribute__((noinline)) static void read_config(void)
{
    remember(1000); /* first call */
    remember(24);   /* second call */
    kept = NULL;
}

__attribute__((noinline)) static void serve_client(void)
{
    for (int i = 0; i < 10; i++)
        remember(300);
    kept = NULL;
}

__attribute__((noinline)) static void sort_in_memory(void)
{
    kept = malloc(5 << 20);
    usleep(20000);
    free(kept);
}

__attribute__((noinline)) static void give_up(void)
{
    kept = malloc(777);
    abort();
}

__attribute__((noinline)) static void map_arena(void)
{
    kept = mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        map_arena();
    read_config();
    void (*const children[])(void) = {sort_in_memory, serve_client, give_up};
    for (int i = 0; i < 3; i++) {
        if (!fork()) {
            children[i]();
            exit(0);
        }
        wait(NULL);
    }
    for (char input; read(STDIN_FILENO, &input, 1) > 0;)
        continue;
    return 0;
}
