#include "ringbuf/write/shrink.h"

#include "ringbuf/system/syscall.h"
#include "ringbuf/write/claim.h"
#include "ringbuf/write/lane.h"

enum { PAUSE_NS = 1000000, MOST_PAUSES = 1000, PAGES_AT_ONCE = 2048 };

/* False once the time is up: a signal handler may have interrupted a claim, or abandoned it. */
static bool pause_briefly(unsigned *pauses)
{
    SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    return ++*pauses < MOST_PAUSES;
}

/* Readers look back one lap, which has just become shorter. So a lane's next record needs a new
 * block. One that is being written will soon be full. */
static void seal(struct ring_block *block)
{
    uint64_t control = block->control;
    while (ring_control_state(control) == RING_BLOCK_OPEN &&
           !atomic_compare_exchange_weak(&block->control, &control,
                                         ring_control_in_state(control, RING_BLOCK_SEALED))) {
    }
}

static bool settle_lanes(struct ring_writer *ring, unsigned *pauses)
{
    for (struct ring_lane *lane = ring->newest_lane; lane; lane = lane->older) {
        struct ring_block *block;
        while ((block = lane->claimed) == RING_CLAIMING)
            if (!pause_briefly(pauses))
                return false;
        if (block)
            seal(block);
    }
    return true;
}

/* A lane looks at its block before each record, however long it has been idle. */
static void unmap_around_lanes(const struct ring_writer *ring, uintptr_t start, size_t pages)
{
    size_t page_size = ring->blocks.page_size;
    uint8_t in_use[PAGES_AT_ONCE / 8] = {0};
    for (const struct ring_lane *lane = ring->newest_lane; lane; lane = lane->older) {
        size_t page = ((uintptr_t)lane->claimed - start) / page_size;
        if (page < pages)
            in_use[page / 8] |= 1U << page % 8;
    }
    for (size_t first = 0, end = 0; end <= pages; end++) {
        if (end < pages && !(in_use[end / 8] >> end % 8 & 1))
            continue;
        if (first < end)
            SYSCALL(munmap, start + first * page_size, (end - first) * page_size);
        first = end + 1;
    }
}

static void unmap_segment(struct ring_writer *ring, unsigned segment)
{
    struct ring_area *area = &ring->blocks;
    uintptr_t start = (uintptr_t)atomic_exchange(&area->segments[segment], NULL);
    size_t pages = (ring_area_segment_end(area, segment) - ring_area_segment_start(area, segment)) /
                   area->page_size;
    for (size_t page = 0; start && page < pages; page += PAGES_AT_ONCE)
        unmap_around_lanes(ring, start + page * area->page_size,
                           pages - page < PAGES_AT_ONCE ? pages - page : PAGES_AT_ONCE);
}

bool ring_exceeds(const struct ring_writer *ring, uint64_t allowance)
{
    const struct ring_area *area = &ring->blocks;
    return allowance < area->size && area->segments[ring_area_segment(area, allowance)];
}

void ring_shrink(struct ring_writer *ring, uint64_t allowance)
{
    struct ring_area *area = &ring->blocks;
    unsigned first_to_go = ring_area_segment(area, allowance);
    if (!ring_exceeds(ring, allowance))
        return;
    unsigned pauses = 0;
    while (atomic_exchange(&ring->is_resizing, true))
        if (!pause_briefly(&pauses))
            return;

    ring_confine_claims(ring,
                        (uint32_t)(ring_area_segment_start(area, first_to_go) / RING_BLOCK_SIZE));
    if (settle_lanes(ring, &pauses)) {
        for (unsigned segment = RING_MAX_SEGMENTS; segment-- > first_to_go;)
            unmap_segment(ring, segment);
        ring_restore_resident_steps(ring);
    }
    ring->is_resizing = false;
}
