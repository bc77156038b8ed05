#include "preload/system/memory.h"

#include <stdint.h>

#include "ringbuf/system/syscall.h"

enum { ALIGNMENT = 64, FIRST_CHUNK_SIZE = 128 << 10, LARGEST_CHUNK_SIZE = 16 << 20 };

struct chunk {
    _Atomic size_t used;
    size_t size;
    struct chunk *older;
};

static _Atomic(struct chunk *) current_chunk, newest_chunk;

static struct chunk *map_chunk(size_t size)
{
    long mapped = SYSCALL(mmap, 0, size, PROT_READ | PROT_WRITE, PRIVATE_MEMORY_FLAGS, -1, 0);
    if (syscall_failed(mapped))
        return NULL;
    struct chunk *chunk = (struct chunk *)mapped;
    chunk->size = size;
    chunk->used = ALIGNMENT;
    chunk->older = newest_chunk;
    while (!atomic_compare_exchange_weak(&newest_chunk, &chunk->older, chunk)) {
    }

    /* Only now that it is listed: a signal handler may fork here, and the child need it. */
    SYSCALL(madvise, mapped, size, MADV_DONTFORK);
    if (size > FIRST_CHUNK_SIZE) {
        /* Most of it is never touched, and a huge page would make it all resident. */
        SYSCALL(madvise, mapped, size, MADV_NOHUGEPAGE);
        /* After mlockall it would use up the program's allowance. */
        SYSCALL(munlock, mapped, size);
    }
    return chunk;
}

static void *take_from(struct chunk *chunk, size_t size)
{
    size_t start = chunk ? chunk->used : 0;
    while (chunk && start + size <= chunk->size)
        if (atomic_compare_exchange_weak(&chunk->used, &start, start + size))
            return (uint8_t *)chunk + start;
    return NULL;
}

void *private_memory(size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct chunk *chunk = current_chunk;
    void *memory = take_from(chunk, size);
    if (memory)
        return memory;
    if (size > FIRST_CHUNK_SIZE - ALIGNMENT)
        return take_from(map_chunk(ALIGNMENT + size), size);

    size_t next_size = chunk ? 2 * chunk->size : FIRST_CHUNK_SIZE;
    struct chunk *next = map_chunk(next_size < LARGEST_CHUNK_SIZE ? next_size : LARGEST_CHUNK_SIZE);
    memory = take_from(next, size);
    if (next)
        current_chunk = next;
    return memory;
}

void private_memory_reserve(size_t size)
{
    struct chunk *chunk = map_chunk(size);
    if (chunk)
        current_chunk = chunk;
}

void private_memory_pass_to_children(void)
{
    for (const struct chunk *chunk = newest_chunk; chunk; chunk = chunk->older)
        SYSCALL(madvise, chunk, chunk->size, MADV_DOFORK);
}

void private_memory_forget(void)
{
    current_chunk = NULL;
    newest_chunk = NULL;
}
