/* Two layers of wrappers, whose names say nothing, and three callers that use their blocks. */
#include <stdlib.h>
#include <string.h>

static void *index_block, *table_block, *buffer_block;

static void *obtain(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static void *obtain_zeroed(size_t size)
{
    return memset(obtain(size), 0, size);
}

static void make_index(void)
{
    index_block = obtain_zeroed(1 << 20);
}

static void make_table(void)
{
    table_block = obtain_zeroed(64 << 10);
}

static void make_buffer(void)
{
    buffer_block = obtain_zeroed(4096);
}

int main(void)
{
    make_index();
    make_table();
    make_buffer();
    free(index_block);
    free(table_block);
    free(buffer_block);
    return 0;
}
