#include "preload/system/memory.h"

#include <stdint.h>
#include <sys/mman.h>

#include "ringbuf/syscall.h"

enum { ALIGNMENT = 64, FIRST_CHUNK_SIZE = 128 << 10, LARGEST_CHUNK_SIZE = 16 << 20 };

struct chunk {
    _Atomic size_t used;
    size_t size;
};

static _Atomic(struct chunk *) current_chunk;

static void *map_private(size_t size)
{
    long mapped = SYSCALL(mmap, 0, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (syscall_failed(mapped))
        return NULL;
    SYSCALL(madvise, mapped, size, MADV_DONTFORK);
    /* Most of it is never touched, and a huge page would make it all resident. */
    if (size > FIRST_CHUNK_SIZE)
        SYSCALL(madvise, mapped, size, MADV_NOHUGEPAGE);
    return (void *)mapped;
}

void *private_memory(size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > FIRST_CHUNK_SIZE - ALIGNMENT)
        return map_private(size);

    struct chunk *chunk = atomic_load(&current_chunk);
    for (;;) {
        size_t start = chunk ? atomic_fetch_add(&chunk->used, size) : 0;
        if (chunk && start + size <= chunk->size)
            return (uint8_t *)chunk + start;

        size_t next_size = chunk ? 2 * chunk->size : FIRST_CHUNK_SIZE;
        if (next_size > LARGEST_CHUNK_SIZE)
            next_size = LARGEST_CHUNK_SIZE;
        struct chunk *next = map_private(next_size);
        if (!next)
            return NULL;
        next->size = next_size;
        next->used = ALIGNMENT;
        if (atomic_compare_exchange_strong(&current_chunk, &chunk, next))
            chunk = next;
        else
            SYSCALL(munmap, next, next_size);
    }
}

void private_memory_forget(void)
{
    current_chunk = NULL;
}
