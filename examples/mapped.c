/* Memory that never passes through malloc.
 *
 * new_arena() maps 8 MiB four times and keeps it all. with_scratch() maps 1 MiB ten times, and
 * unmaps it each time. So 33 MiB is mapped at the peak, and the heap is empty. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ARENAS = 4, ARENA_SIZE = 8 << 20, JOBS = 10, SCRATCH_SIZE = 1 << 20 };
enum { ACCESS = PROT_READ | PROT_WRITE, KIND = MAP_PRIVATE | MAP_ANONYMOUS };

static void new_arena(void)
{
    void *arena = mmap(NULL, ARENA_SIZE, ACCESS, KIND, -1, 0);
    if (arena == MAP_FAILED)
        abort();
    memset(arena, 1, ARENA_SIZE);
}

static void with_scratch(void)
{
    void *scratch = mmap(NULL, SCRATCH_SIZE, ACCESS, KIND, -1, 0);
    if (scratch == MAP_FAILED)
        abort();
    memset(scratch, 1, SCRATCH_SIZE);
    munmap(scratch, SCRATCH_SIZE);
}

int main(void)
{
    for (int i = 0; i < ARENAS; i++)
        new_arena();
    for (int i = 0; i < JOBS; i++)
        with_scratch();
    return 0;
}
