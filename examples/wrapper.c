/* A program that gets all its memory through helpers of its own.
 *
 * obtain() and obtain_zeroed() are wrappers: their callers choose the size. new_node() is not, as
 * its blocks are all alike. The most memory, 1 MiB, is wanted by make_index(). */
#include <stdlib.h>
#include <string.h>

enum { NODE_SIZE = 48 };

static void *blocks[16];
static int block_count;

static void *obtain(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return blocks[block_count++] = block;
}

static void *obtain_zeroed(size_t size)
{
    return memset(obtain(size), 0, size);
}

static void new_node(void)
{
    obtain_zeroed(NODE_SIZE);
}

static void make_index(void)
{
    obtain_zeroed(1 << 20);
    new_node();
}

static void make_table(void)
{
    obtain_zeroed(64 << 10);
    new_node();
}

static void make_buffer(void)
{
    obtain(4096);
    new_node();
}

int main(void)
{
    make_index();
    make_table();
    make_buffer();
    while (block_count)
        free(blocks[--block_count]);
    return 0;
}
