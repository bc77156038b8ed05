#include "ringbuf/write/area.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "ringbuf/system/syscall.h"

enum { ADDRESS_LIMIT_SHARE = 16 };

uint64_t ring_area_address_allowance(void)
{
    return resource_limit(RLIMIT_AS) / ADDRESS_LIMIT_SHARE;
}

/* From this window on the kernel reads ahead, which gets pages at a quarter of the cost. */
enum { READ_AHEAD_WINDOW_SIZE = 128 << 10 };

uint64_t ring_area_window_end(const struct ring_area *area, unsigned window)
{
    uint64_t end = ring_area_window_start(area, window + 1);
    return end < area->size ? end : area->size;
}

static size_t window_size(const struct ring_area *area, unsigned window)
{
    return ring_area_window_end(area, window) - ring_area_window_start(area, window);
}

int ring_area_map_file(struct ring_area *area, uint64_t start, uint64_t end, int fd,
                       uint64_t file_offset)
{
    long mapped =
        SYSCALL(mmap, 0, end - start, PROT_READ | PROT_WRITE, MAP_SHARED, fd, file_offset);
    if (syscall_failed(mapped))
        return (int)mapped;
    /* The mapping holds the ring's lock, so a child must not inherit it. Later windows get
     * the same advice. */
    SYSCALL(madvise, mapped, end - start, MADV_DONTFORK);
    SYSCALL(madvise, mapped, end - start, MADV_DONTDUMP);
    /* Reading ahead into the hole would double the cost of a small process's ring. */
    SYSCALL(madvise, mapped, end - start, MADV_RANDOM);

    for (uint64_t at = start; at < end;) {
        unsigned window = ring_area_window(area, at);
        atomic_store(&area->windows[window], (uint8_t *)mapped + (at - start));
        at = ring_area_window_end(area, window);
    }
    return 0;
}

static bool map_window(struct ring_area *area, unsigned window)
{
    if (atomic_load(&area->windows[window]))
        return true;
    /* The program may have lowered its limit since the ring was planned. */
    if (ring_area_window_end(area, window) > ring_area_address_allowance())
        return false;

    uint8_t *last_page = ring_area_at(area, ring_area_window_start(area, window) - area->page_size);
    size_t size = window_size(area, window);
    /* After mlockall the copy would be locked too, and use up the program's allowance. */
    SYSCALL(munlock, last_page, area->page_size);
    long mapped = SYSCALL(mremap, last_page, 0, area->page_size + size, MREMAP_MAYMOVE);
    if (syscall_failed(mapped))
        return false;
    SYSCALL(munmap, mapped, area->page_size);

    uint8_t *ours = (uint8_t *)mapped + area->page_size;
    if (size == READ_AHEAD_WINDOW_SIZE)
        SYSCALL(madvise, ours, size, MADV_NORMAL);
    uint8_t *theirs = NULL;
    if (!atomic_compare_exchange_strong(&area->windows[window], &theirs, ours))
        SYSCALL(munmap, ours, size);
    return true;
}

static bool advise(struct ring_area *area, uint64_t start, uint64_t end, int advice)
{
    while (start < end) {
        uint64_t window_end = ring_area_window_end(area, ring_area_window(area, start));
        uint64_t stop = end < window_end ? end : window_end;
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
    for (unsigned window = ring_area_window(area, start); window <= ring_area_window(area, end - 1);
         window++)
        if (!map_window(area, window))
            return false;
    /* This fails with an error where a store would raise SIGBUS. */
    return advise(area, start, end, MADV_POPULATE_WRITE);
}

bool ring_area_drop(struct ring_area *area, uint64_t start, uint64_t end)
{
    return advise(area, start, end, MADV_DONTNEED);
}

void ring_area_unmap(struct ring_area *area)
{
    for (unsigned window = 0; window < RING_MAX_WINDOWS; window++) {
        uint8_t *address = atomic_exchange(&area->windows[window], NULL);
        if (address)
            SYSCALL(munmap, address, window_size(area, window));
    }
}
