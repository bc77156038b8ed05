#include "reader/stream/live_blocks.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "reader/base/messages.h"

/* A small table is kept sparse for speed, and a large one dense for space. */
enum {
    FIRST_CAPACITY = 512,
    LARGE_CAPACITY = 1 << 21,
    SLOTS_PER_HUGE_PAGE = (2 << 20) / sizeof(struct block),
    STATUS_OUT_OF_MEMORY = 2,
};

static size_t most_blocks(size_t capacity)
{
    if (capacity < SLOTS_PER_HUGE_PAGE)
        return capacity / 8;
    return capacity < LARGE_CAPACITY ? capacity / 2 : capacity / 4 * 3;
}

static size_t next_capacity(size_t capacity)
{
    return capacity < LARGE_CAPACITY ? capacity * 2 : capacity / 2 * 3;
}

static struct live_blocks empty_table(size_t capacity)
{
    size_t bytes = capacity * sizeof(struct block);
    void *slots = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED || capacity > UINT32_MAX) {
        print_note("out of memory for the table of live blocks");
        exit(STATUS_OUT_OF_MEMORY);
    }
    if (capacity >= SLOTS_PER_HUGE_PAGE)
        madvise(slots, bytes, MADV_HUGEPAGE);
    return (struct live_blocks){slots, capacity, most_blocks(capacity)};
}

void live_blocks_init(struct live_blocks *table)
{
    *table = empty_table(FIRST_CAPACITY);
}

void live_blocks_clear(struct live_blocks *table)
{
    if (table->slots)
        munmap(table->slots, table->capacity * sizeof(struct block));
    *table = (struct live_blocks){0};
}

/* Blocks keep their order, so the new table's pages are touched as the old one's are given back,
 * and the two are never resident together. */
void live_blocks_grow(struct live_blocks *table)
{
    struct live_blocks grown = empty_table(next_capacity(table->capacity));
    for (size_t first = 0; first < table->capacity; first += SLOTS_PER_HUGE_PAGE) {
        struct block *part = table->slots + first;
        size_t count = MIN(SLOTS_PER_HUGE_PAGE, table->capacity - first);
        for (size_t i = 0; i < count; i++) {
            if (part[i].address) {
                *live_blocks_slot(&grown, part[i].address) = part[i];
                grown.room--;
            }
        }
        munmap(part, count * sizeof *part);
    }
    *table = grown;
}
