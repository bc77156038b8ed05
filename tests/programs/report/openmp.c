/* Leaks nothing. With an argument, it leaks 1,000 bytes in each of two threads, and 77 more. */
#include <stdlib.h>

/* From omp.h, which only some compilers have. */
void *omp_alloc(size_t size, size_t allocator);
enum { DEFAULT_ALLOCATOR = 1 };

static void *volatile block;

int main(int argc, __attribute__((unused)) char **argv)
{
#pragma omp parallel num_threads(2)
    {
#pragma omp task depend(out : block)
        block = NULL;
        block = argc > 1 ? malloc(1000) : NULL;
    }
    block = argc > 1 ? omp_alloc(77, DEFAULT_ALLOCATOR) : NULL;
    return 0;
}
