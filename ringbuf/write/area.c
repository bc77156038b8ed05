#include "ringbuf/write/area.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "ringbuf/system/placement.h"
#include "ringbuf/system/syscall.h"

/* Nothing is given back when the program runs short, so the share is one that no program can have
 * counted on. */
enum { ADDRESS_LIMIT_SHARE = 256, SMALLEST_ALLOWANCE = 512 << 10 };

uint64_t ring_area_allowance_under(uint64_t limit)
{
    uint64_t share = limit / ADDRESS_LIMIT_SHARE;
    return share > SMALLEST_ALLOWANCE ? share : SMALLEST_ALLOWANCE;
}

uint64_t ring_area_address_allowance(void)
{
    return ring_area_allowance_under(resource_limit(RLIMIT_AS));
}

/* From this segment on the kernel reads ahead, which gets pages at a quarter of the cost. */
enum { READ_AHEAD_SEGMENT_SIZE = 128 << 10 };

uint64_t ring_area_segment_end(const struct ring_area *area, unsigned segment)
{
    uint64_t end = ring_area_segment_start(area, segment + 1);
    return end < area->size ? end : area->size;
}

static size_t segment_size(const struct ring_area *area, unsigned segment)
{
    return ring_area_segment_end(area, segment) - ring_area_segment_start(area, segment);
}

int ring_area_map_file(struct ring_area *area, uint64_t start, uint64_t end, int fd,
                       uint64_t file_offset)
{
    long mapped = SYSCALL(mmap, placement_take(end - start, file_offset), end - start,
                          PROT_READ | PROT_WRITE, MAP_SHARED, fd, file_offset);
    if (syscall_failed(mapped))
        return (int)mapped;
    area->file_offset = file_offset - start;
    /* The mapping holds the ring's lock, so a child must not inherit it. Later segments get
     * the same advice. */
    SYSCALL(madvise, mapped, end - start, MADV_DONTFORK);
    SYSCALL(madvise, mapped, end - start, MADV_DONTDUMP);
    /* Reading ahead into the hole would double the cost of a small process's ring. */
    SYSCALL(madvise, mapped, end - start, MADV_RANDOM);

    for (uint64_t at = start; at < end;) {
        unsigned segment = ring_area_segment(area, at);
        atomic_store(&area->segments[segment], (uint8_t *)mapped + (at - start));
        at = ring_area_segment_end(area, segment);
    }
    return 0;
}

/* mremap takes no hint, and MREMAP_FIXED replaces whatever is there. So a page is reserved first.
 */
static bool copy_page_to(uintptr_t place, const uint8_t *page, size_t page_size)
{
    long reserved = SYSCALL(mmap, place, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == (long)place &&
        SYSCALL(mremap, page, 0, page_size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == reserved)
        return true;
    if (!syscall_failed(reserved))
        SYSCALL(munmap, reserved, page_size);
    return false;
}

/* Maps `size` bytes of the file anew, from a page that is already mapped. */
static long map_from(struct ring_area *area, uint64_t offset, size_t size)
{
    const uint8_t *page = ring_area_at(area, offset);
    uintptr_t place = placement_take(size, area->file_offset + offset);
    if (!place || !copy_page_to(place, page, area->page_size))
        return SYSCALL(mremap, page, 0, size, MREMAP_MAYMOVE);
    long mapped = SYSCALL(mremap, place, area->page_size, size, MREMAP_MAYMOVE);
    if (syscall_failed(mapped))
        SYSCALL(munmap, place, area->page_size);
    return mapped;
}

static bool map_segment(struct ring_area *area, unsigned segment)
{
    if (atomic_load(&area->segments[segment]))
        return true;
    /* The program may have lowered its limit since the ring was planned. */
    if (ring_area_segment_end(area, segment) > ring_area_address_allowance() * area->allowances)
        return false;

    uint64_t last_offset = ring_area_segment_start(area, segment) - area->page_size;
    uint8_t *last_page = ring_area_at(area, last_offset);
    size_t size = segment_size(area, segment);
    /* The copy of a locked page would be locked too, and use up the program's allowance. Sandboxes
     * kill for munlock, so it is called only if this advice is refused, as it is for such a page.
     */
    if (SYSCALL(madvise, last_page, area->page_size, MADV_COLD) == -EINVAL)
        SYSCALL(munlock, last_page, area->page_size);
    long mapped = map_from(area, last_offset, area->page_size + size);
    if (syscall_failed(mapped))
        return false;
    SYSCALL(munmap, mapped, area->page_size);

    uint8_t *ours = (uint8_t *)mapped + area->page_size;
    if (size == READ_AHEAD_SEGMENT_SIZE)
        SYSCALL(madvise, ours, size, MADV_NORMAL);
    uint8_t *theirs = NULL;
    if (!atomic_compare_exchange_strong(&area->segments[segment], &theirs, ours))
        SYSCALL(munmap, ours, size);
    return true;
}

static bool advise(struct ring_area *area, uint64_t start, uint64_t end, int advice)
{
    while (start < end) {
        uint64_t segment_end = ring_area_segment_end(area, ring_area_segment(area, start));
        uint64_t stop = end < segment_end ? end : segment_end;
        long result = SYSCALL(madvise, ring_area_at(area, start), stop - start, advice);
        if (result == 0)
            start = stop;
        else if (result != -EINTR)
            return false;
    }
    return true;
}

bool ring_area_prepare(struct ring_area *area, uint64_t start, uint64_t end)
{
    if (area->allocated)
        return true;
    for (unsigned segment = ring_area_segment(area, start);
         segment <= ring_area_segment(area, end - 1); segment++)
        if (!map_segment(area, segment))
            return false;
    /* This fails with an error where a store would raise SIGBUS. */
    return advise(area, start, end, MADV_POPULATE_WRITE);
}

bool ring_area_drop(struct ring_area *area, uint64_t start, uint64_t end)
{
    return advise(area, start, end, MADV_DONTNEED);
}

bool ring_area_contains(const struct ring_area *area, uintptr_t address)
{
    for (unsigned segment = 0; segment < RING_MAX_SEGMENTS && area->segments[segment]; segment++)
        if (address - (uintptr_t)area->segments[segment] < segment_size(area, segment))
            return true;
    return false;
}

void ring_area_unlock(const struct ring_area *area)
{
    for (unsigned segment = 0; segment < RING_MAX_SEGMENTS && area->segments[segment]; segment++)
        SYSCALL(munlock, area->segments[segment], segment_size(area, segment));
}

void ring_area_unmap(struct ring_area *area)
{
    for (unsigned segment = 0; segment < RING_MAX_SEGMENTS; segment++) {
        uint8_t *address = atomic_exchange(&area->segments[segment], NULL);
        if (address)
            SYSCALL(munmap, address, segment_size(area, segment));
    }
}
