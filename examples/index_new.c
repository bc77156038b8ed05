/* index_old.c after an edit, which has moved every line and function.
 *
 * Values grew by 300 bytes each, a filter of 8 KiB is new, and the buffer shrank by 48 KiB.
 * The keys are as they were, on the line where the values used to be. */
#include <stdlib.h>

enum { ENTRIES = 1000 };

static void *keys[ENTRIES], *values[ENTRIES], *buffer, *filter;

__attribute__((noinline)) static void add_entry(int number)
{
    keys[number] = malloc(32);
    values[number] = malloc(500);
}

__attribute__((noinline)) static void make_filter(void)
{
    filter = calloc(8, 1024);
}

__attribute__((noinline)) static void open_buffer(void)
{
    buffer = malloc(16 << 10);
}

int main(void)
{
    open_buffer();
    for (int i = 0; i < ENTRIES; i++)
        add_entry(i);
    make_filter();
    return !buffer || !filter || !keys[0] || !values[0];
}
