#include "preload/system/memory.h"

#include "ringbuf/format/guide.h"
#include "ringbuf/system/placement.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/area.h"

enum { ALIGNMENT = 64, FIRST_CHUNK_SIZE = 128 << 10, LARGEST_CHUNK_SIZE = 16 << 20 };

static _Atomic(struct guide_chunk *) current_chunk, newest_chunk;

static atomic_bool new_mappings_are_locked;

/* Locked, it would be filled at once and use up the program's allowance. So it starts as one page,
 * which is unlocked before it grows. Sandboxes forbid munlock to programs that lock nothing. */
static long map_unlocked(size_t size)
{
    size_t first_size = new_mappings_are_locked ? 1 : size;
    long mapped = SYSCALL(mmap, placement_take(size, 0), first_size, PROT_READ | PROT_WRITE,
                          PRIVATE_MEMORY_FLAGS, -1, 0);
    if (syscall_failed(mapped) || first_size == size)
        return mapped;
    SYSCALL(munlock, mapped, first_size);
    long grown = SYSCALL(mremap, mapped, first_size, size, MREMAP_MAYMOVE);
    if (syscall_failed(grown))
        SYSCALL(munmap, mapped, first_size);
    return grown;
}

static struct guide_chunk *map_chunk(size_t size)
{
    long mapped = map_unlocked(size);
    if (syscall_failed(mapped))
        return NULL;
    struct guide_chunk *chunk = (struct guide_chunk *)mapped;
    chunk->size = size;
    chunk->used = ALIGNMENT;
    chunk->older = newest_chunk;
    while (!atomic_compare_exchange_weak(&newest_chunk, &chunk->older, chunk)) {
    }

    /* Only now that it is listed: a signal handler may fork here, and the child need it. */
    SYSCALL(madvise, mapped, size, MADV_DONTFORK);
    /* Most of it is never touched, and a huge page would make it all resident. */
    if (size > FIRST_CHUNK_SIZE)
        SYSCALL(madvise, mapped, size, MADV_NOHUGEPAGE);
    return chunk;
}

static void *take_from(struct guide_chunk *chunk, size_t size)
{
    size_t start = chunk ? chunk->used : 0;
    while (chunk && start + size <= chunk->size)
        if (atomic_compare_exchange_weak(&chunk->used, &start, start + size))
            return (uint8_t *)chunk + start;
    return NULL;
}

/* If that is more than `slack`, which is at least FIRST_CHUNK_SIZE. */
static void unmap_unused(struct guide_chunk *chunk, uint64_t slack)
{
    size_t used = chunk->used, size = chunk->size;
    /* Once it counts as full, nothing more is taken from it. */
    do
        if (used + slack >= size)
            return;
    while (!atomic_compare_exchange_weak(&chunk->used, &used, size));
    size_t kept = (used + FIRST_CHUNK_SIZE - 1) / FIRST_CHUNK_SIZE * FIRST_CHUNK_SIZE;
    chunk->size = kept;
    SYSCALL(munmap, (uint8_t *)chunk + kept, size - kept);
}

/* Under a limit on address space, little is mapped ahead. */
static size_t size_after(const struct guide_chunk *chunk)
{
    size_t size = FIRST_CHUNK_SIZE;
    uint64_t allowance = chunk ? ring_area_address_allowance() : 0;
    while (chunk && size <= chunk->size && size < LARGEST_CHUNK_SIZE && 2 * size <= allowance)
        size *= 2;
    return size;
}

void *private_memory(size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct guide_chunk *chunk = current_chunk;
    void *memory = take_from(chunk, size);
    if (memory)
        return memory;
    if (size > FIRST_CHUNK_SIZE - ALIGNMENT)
        return take_from(map_chunk(ALIGNMENT + size), size);

    struct guide_chunk *next = map_chunk(size_after(chunk));
    memory = take_from(next, size);
    /* Many threads may have found the old one full. */
    if (next && !atomic_compare_exchange_strong(&current_chunk, &chunk, next))
        unmap_unused(next, FIRST_CHUNK_SIZE);
    return memory;
}

void private_memory_reserve(size_t size)
{
    struct guide_chunk *chunk = map_chunk(size);
    if (chunk)
        current_chunk = chunk;
}

void private_memory_trim(uint64_t allowance)
{
    struct guide_chunk *chunk = current_chunk;
    if (chunk)
        unmap_unused(chunk, allowance);
}

void private_memory_pass_to_children(void)
{
    for (const struct guide_chunk *chunk = newest_chunk; chunk; chunk = chunk->older)
        SYSCALL(madvise, chunk, chunk->size, MADV_DOFORK);
}

bool private_memory_contains(uintptr_t address)
{
    const struct guide_chunk *chunk = newest_chunk;
    while (chunk && address - (uintptr_t)chunk >= chunk->size)
        chunk = chunk->older;
    return chunk;
}

uintptr_t private_memory_list(void)
{
    return (uintptr_t)&newest_chunk;
}

void private_memory_unlock(void)
{
    for (const struct guide_chunk *chunk = newest_chunk; chunk; chunk = chunk->older)
        SYSCALL(munlock, chunk, chunk->size);
}

void private_memory_expect_locking(void)
{
    new_mappings_are_locked = true;
}

void private_memory_release(void)
{
    for (struct guide_chunk *chunk = newest_chunk, *older; chunk; chunk = older) {
        older = chunk->older;
        SYSCALL(munmap, chunk, chunk->size);
    }
    private_memory_forget();
}

void private_memory_forget(void)
{
    new_mappings_are_locked = false;
    current_chunk = NULL;
    newest_chunk = NULL;
}
