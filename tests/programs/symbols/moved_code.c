/* Moves its code to anonymous pages, as for huge ones, and runs that in a thread during the looks.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern char __executable_start[], etext[];
static atomic_bool is_done;

static void *spin(void *unused)
{
    while (!is_done) {
    }
    return unused;
}

int main(void)
{
    static void *volatile block;
    size_t size = (size_t)(etext - __executable_start);
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    if (copy == MAP_FAILED ||
        mprotect(memcpy(copy, __executable_start, size), size, PROT_READ | PROT_EXEC) ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, __executable_start) == MAP_FAILED ||
        pthread_create(&thread, NULL, spin, NULL))
        return 1;
    for (int i = 0; i < 220; i++) {
        free(block = malloc(1));
        usleep(10000);
    }
    is_done = 1;
    return pthread_join(thread, NULL);
}
