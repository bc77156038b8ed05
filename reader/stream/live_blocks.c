#include "reader/stream/live_blocks.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "reader/base/messages.h"

enum {
    FIRST_BUCKETS = 128,
    MOST_BUCKETS = 1 << 30,
    BLOCKS_PER_BUCKET = BUCKET_SLOTS / 2,
    HUGE_PAGE_SIZE = 2 << 20,
    PREFETCH_DISTANCE = 16,
    STATUS_OUT_OF_MEMORY = 2,
};

_Noreturn static void give_up(void)
{
    print_note("out of memory for the table of live blocks");
    exit(STATUS_OUT_OF_MEMORY);
}

/* Mapped directly, because mremap() grows an array without ever holding two copies of it. */
static void *resize(void *memory, size_t old_size, size_t size)
{
    if (memory)
        memory = mremap(memory, old_size, size, MREMAP_MAYMOVE);
    else
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up();
    if (size >= HUGE_PAGE_SIZE)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static void drop_index(struct live_blocks *table)
{
    if (table->buckets)
        munmap(table->buckets, (table->bucket_mask + 1) * sizeof *table->buckets);
}

/* Leaves the index empty. */
static void make_room(struct live_blocks *table, size_t bucket_count)
{
    if (bucket_count > MOST_BUCKETS)
        give_up();
    drop_index(table);
    table->buckets = resize(NULL, 0, bucket_count * sizeof *table->buckets);
    table->bucket_mask = bucket_count - 1;

    size_t capacity = bucket_count * BLOCKS_PER_BUCKET;
    table->entries = resize(table->entries, table->entry_capacity * sizeof(struct block),
                            capacity * sizeof(struct block));
    table->unused = g_renew(uint32_t, table->unused, capacity);
    table->entry_capacity = (uint32_t)capacity;
}

void live_blocks_init(struct live_blocks *table)
{
    *table = (struct live_blocks){0};
    make_room(table, FIRST_BUCKETS);
}

void live_blocks_clear(struct live_blocks *table)
{
    drop_index(table);
    if (table->entries)
        munmap(table->entries, table->entry_capacity * sizeof(struct block));
    g_free(table->unused);
    *table = (struct live_blocks){0};
}

void live_blocks_grow(struct live_blocks *table)
{
    g_assert(!table->unused_count); /* every entry is in use */
    make_room(table, (table->bucket_mask + 1) * 2);
    for (uint32_t entry = 0; entry < table->entry_count; entry++) {
        if (entry + PREFETCH_DISTANCE < table->entry_count)
            live_blocks_prefetch_bucket(table, table->entries[entry + PREFETCH_DISTANCE].address);
        live_blocks_index(table, live_blocks_key(table, table->entries[entry].address), entry);
    }
}
