/* Builds an index of 1000 entries. index_new.c is the same program after an edit.
 *
 * Each entry has a key of 32 bytes and a value of 200, and there is one buffer of 64 KiB. */
#include <stdlib.h>

enum { ENTRIES = 1000 };

static void *keys[ENTRIES], *values[ENTRIES], *buffer;

__attribute__((noinline)) static void add_entry(int number)
{
    keys[number] = malloc(32);
    values[number] = malloc(200);
}

__attribute__((noinline)) static void open_buffer(void)
{
    buffer = malloc(64 << 10);
}

int main(void)
{
    open_buffer();
    for (int i = 0; i < ENTRIES; i++)
        add_entry(i);
    return !buffer || !keys[0] || !values[0];
}
