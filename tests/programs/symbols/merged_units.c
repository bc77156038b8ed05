/* Built as two units, whose functions all have one size. Three have the same code, one differs, and
 * one is never called. */
#include <stdlib.h>

/* Hidden, so that both units reach them with the same instructions. */
__attribute__((visibility("hidden"))) extern void *volatile kept, *volatile other;
void make_eel(size_t bytes);

#ifdef SECOND_UNIT
void *volatile kept, *volatile other;

void make_eel(size_t bytes)
{
    kept = malloc(bytes);
}
#else
static volatile size_t size = 7001;

__attribute__((noinline)) void make_cat(size_t bytes)
{
    kept = malloc(bytes);
}

__attribute__((noinline)) void make_nothing(size_t bytes)
{
    kept = valloc(bytes);
}

__attribute__((noinline)) void make_dog(size_t bytes)
{
    kept = malloc(bytes);
}

__attribute__((noinline)) void make_fox(size_t bytes)
{
    other = malloc(bytes);
}

int main(void)
{
    make_cat(size);
    make_dog(size + 1);
    make_eel(size + 2);
    make_fox(size + 3);
    return 0;
}
#endif
