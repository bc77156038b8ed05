/* One allocation, two inlined functions deep. It prints a return address on the line of that
 * allocation, as its ELF file gives it. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))

static void *volatile block;

static __attribute__((noinline)) void print_caller(void)
{
    printf("%lu\n", (unsigned long)__builtin_return_address(0) - _r_debug.r_map->l_addr);
}

INLINED void inner(void)
{
    print_caller(), block = malloc(4321); /* in inner */
}

INLINED void middle(void)
{
    inner(); /* in middle */
}

static __attribute__((noinline)) void outer(void)
{
    middle(); /* in outer */
}

int main(void)
{
    outer(); /* in main */
    return !block;
}
