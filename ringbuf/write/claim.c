#include "ringbuf/write/claim.h"

#include "ringbuf/system/clock.h"
#include "ringbuf/system/syscall.h"

enum {
    /* Pages are prepared and dropped in steps of this many blocks. */
    STEP_BLOCKS = 64,
    RESIDENT_STEPS = 4,
    /* A fault may map all the pages of a folio, which is at most this large. */
    FOLIO_BLOCKS = (2 << 20) / RING_BLOCK_SIZE,
    STEPS_PER_DISK_CHECK = 8,
    /* A ring up to this size stays resident, and makes no system calls once it is full. */
    SMALL_RING_BLOCKS = (16 << 20) / RING_BLOCK_SIZE,
    LONGEST_SILENCE_NS = 1000000000,
    WAIT_STEP_NS = 100000,
    LONGEST_WAIT_STEP_NS = 250000000,
};

static uint64_t bytes_of(uint64_t blocks)
{
    return blocks * RING_BLOCK_SIZE;
}

static void count_resident(struct ring_writer *ring, int64_t blocks)
{
    ring->resident_blocks += blocks;
    ring->header->resident_bytes += blocks * RING_BLOCK_SIZE;
}

static uint32_t grown_size(const struct ring_writer *ring, uint32_t blocks)
{
    uint32_t grown = blocks + (blocks < STEP_BLOCKS ? blocks : STEP_BLOCKS);
    return grown < ring->header->block_capacity ? grown : ring->header->block_capacity;
}

static bool may_grow(const struct ring_writer *ring, uint32_t blocks)
{
    const uint32_t checked_blocks = STEP_BLOCKS * STEPS_PER_DISK_CHECK;
    return ring->blocks.allocated || blocks % checked_blocks != 0 ||
           ring_disk_has_room(ring, bytes_of(checked_blocks));
}

/* Threads may prepare the same step at once; the first to finish decides the new extent. */
static void grow(struct ring_writer *ring, uint32_t extent)
{
    uint32_t blocks = ring_extent_blocks(extent);
    uint32_t grown = grown_size(ring, blocks);
    if (!may_grow(ring, blocks) ||
        !ring_area_prepare(&ring->blocks, bytes_of(blocks), bytes_of(grown)))
        grown = blocks;

    bool final = grown == blocks || grown == ring->header->block_capacity;
    if (!atomic_compare_exchange_strong(&ring->header->extent, &extent, ring_extent(grown, final)))
        return;
    count_resident(ring, grown - blocks);
    if (grown == blocks)
        ring->header->limit = RING_LIMITED_IN_GROWTH;
}

static void grow_to(struct ring_writer *ring, uint64_t blocks)
{
    for (;;) {
        uint32_t extent = atomic_load(&ring->header->extent);
        if (ring_extent_is_final(extent) || ring_extent_blocks(extent) >= blocks)
            return;
        grow(ring, extent);
    }
}

void ring_prepare_blocks(struct ring_writer *ring, uint64_t bytes)
{
    if (atomic_exchange(&ring->is_resizing, true))
        return;
    grow_to(ring, ring->header->next_ticket + bytes / RING_BLOCK_SIZE);
    ring->is_resizing = false;
}

void ring_confine_claims(struct ring_writer *ring, uint32_t most)
{
    struct ring_header *header = ring->header;
    grow_to(ring, most);
    /* A reader that sees the new extent must look for earlier tickets where they were. */
    header->former_tickets = UINT64_MAX;
    uint32_t extent = header->extent, blocks;
    do {
        blocks = ring_extent_blocks(extent);
        if (blocks > header->former_blocks)
            header->former_blocks = blocks;
    } while (!atomic_compare_exchange_strong(&header->extent, &extent,
                                             ring_extent(blocks < most ? blocks : most, true)));
    header->former_tickets = header->next_ticket;
    header->limit = RING_LIMITED_BY_ADDRESS_SPACE;
}

bool ring_is_flight_recorder(const struct ring_writer *ring)
{
    return ring->header->block_capacity <= SMALL_RING_BLOCKS &&
           ring_extent_is_final(ring->header->extent);
}

static uint64_t step_end(uint64_t first, uint32_t blocks)
{
    return first + STEP_BLOCKS < blocks ? first + STEP_BLOCKS : blocks;
}

static bool drops_steps(const struct ring_writer *ring, uint32_t blocks)
{
    return ring->header->block_capacity > SMALL_RING_BLOCKS &&
           blocks > STEP_BLOCKS * RESIDENT_STEPS;
}

/* A lane that has fallen behind brings dropped pages back, and nothing counts those. */
static void note_if_late(struct ring_writer *ring, uint64_t left_sequence, uint64_t ticket)
{
    if (!left_sequence || left_sequence + (uint64_t)STEP_BLOCKS * (RESIDENT_STEPS - 1) > ticket)
        return;
    uint64_t oldest = ring->oldest_late_sequence;
    while ((!oldest || left_sequence < oldest) &&
           !atomic_compare_exchange_weak(&ring->oldest_late_sequence, &oldest, left_sequence)) {
    }
}

/* `end` is the block at which the resident steps begin. */
static void drop_what_came_back(struct ring_writer *ring, uint64_t ticket, uint64_t end,
                                uint32_t blocks)
{
    uint64_t late = atomic_exchange(&ring->oldest_late_sequence, 0);
    if (!late || late > ticket)
        return;
    uint64_t most = ticket < blocks ? end : blocks - STEP_BLOCKS * RESIDENT_STEPS;
    uint64_t count = (ticket - late + FOLIO_BLOCKS) / STEP_BLOCKS * STEP_BLOCKS;
    count = count < most ? count : most;
    if (count > end)
        ring_area_drop(&ring->blocks, bytes_of(blocks - (count - end)), bytes_of(blocks));
    ring_area_drop(&ring->blocks, bytes_of(count < end ? end - count : 0), bytes_of(end));
}

/* Keeps only the last few steps of a large ring in the process's RSS. */
static void move_resident_steps(struct ring_writer *ring, uint64_t ticket, uint32_t blocks)
{
    uint64_t first = ticket % blocks;
    if (first % STEP_BLOCKS != 0 || ticket < (uint64_t)STEP_BLOCKS * RESIDENT_STEPS ||
        !drops_steps(ring, blocks))
        return;

    if (ticket >= blocks) {
        ring_area_prepare(&ring->blocks, bytes_of(first), bytes_of(step_end(first, blocks)));
        count_resident(ring, (int64_t)(step_end(first, blocks) - first));
    }
    uint64_t steps = (blocks + STEP_BLOCKS - 1) / STEP_BLOCKS;
    uint64_t old = (first / STEP_BLOCKS + steps - RESIDENT_STEPS) % steps * STEP_BLOCKS;
    if (ring_area_drop(&ring->blocks, bytes_of(old), bytes_of(step_end(old, blocks))))
        count_resident(ring, -(int64_t)(step_end(old, blocks) - old));
    drop_what_came_back(ring, ticket, step_end(old, blocks), blocks);
}

void ring_restore_resident_steps(struct ring_writer *ring)
{
    uint32_t blocks = ring_extent_blocks(ring->header->extent);
    uint64_t ticket = ring->header->next_ticket - 1;
    uint64_t steps = (blocks + STEP_BLOCKS - 1) / STEP_BLOCKS;
    uint64_t latest = ticket % blocks / STEP_BLOCKS;
    int64_t change = -ring->resident_blocks;
    bool are_dropped =
        drops_steps(ring, blocks) && ring_area_drop(&ring->blocks, 0, bytes_of(blocks));
    for (uint64_t step = 0; step < steps; step++) {
        uint64_t first = step * STEP_BLOCKS, end = step_end(first, blocks);
        bool is_recent = (latest + steps - step) % steps < RESIDENT_STEPS;
        if (!are_dropped || is_recent || first > ticket) {
            ring_area_prepare(&ring->blocks, bytes_of(first), bytes_of(end));
            change += (int64_t)(end - first);
        }
    }
    count_resident(ring, change);
}

/* Once the ring is busy, the thread that enters its last step prepares the next. Otherwise every
 * thread would reach the end together, and each would wait for the same pages. */
static void grow_ahead(struct ring_writer *ring, uint64_t ticket, uint32_t extent)
{
    if (ticket + STEP_BLOCKS == ring_extent_blocks(extent) && !ring_extent_is_final(extent) &&
        ticket >= (uint64_t)STEP_BLOCKS * RESIDENT_STEPS)
        grow(ring, extent);
}

static struct ring_block *block_for_ticket(struct ring_writer *ring, uint64_t ticket)
{
    for (;;) {
        uint32_t extent = atomic_load(&ring->header->extent);
        uint32_t blocks = ring_extent_blocks(extent);
        if (ticket < blocks || ring_extent_is_final(extent)) {
            move_resident_steps(ring, ticket, blocks);
            grow_ahead(ring, ticket, extent);
            return ring_area_at(&ring->blocks, bytes_of(ticket % blocks));
        }
        grow(ring, extent);
    }
}

static bool recorder_is_alive(const struct ring_header *header)
{
    uint64_t heartbeat = atomic_load_explicit(&header->recorder_heartbeat, memory_order_relaxed);
    return heartbeat != 0 && heartbeat != header->abandoned_heartbeat;
}

static bool recorder_needs(const struct ring_header *header, const struct ring_block *block,
                           uint64_t control)
{
    /* The recorder's copy must be finished before this thread overwrites the block. */
    return ring_control_length(control) != 0 && recorder_is_alive(header) &&
           atomic_load_explicit(&block->drained, memory_order_acquire) !=
               ring_control_in_state(control, RING_BLOCK_OPEN);
}

/* The more threads wait, the less often each looks, or they would starve the recorder. Returns the
 * time that has passed, short of any for which the process was stopped: the recorder may have been
 * stopped along with it. */
static uint64_t sleep_a_step(const struct ring_writer *ring)
{
    uint64_t step = (uint64_t)WAIT_STEP_NS * (ring->waiters + 1);
    if (step > LONGEST_WAIT_STEP_NS)
        step = LONGEST_WAIT_STEP_NS;
    uint64_t start = ring_clock_ns(CLOCK_MONOTONIC);
    SYSCALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = (long)step}, NULL);
    uint64_t slept = ring_clock_ns(CLOCK_MONOTONIC) - start;
    return slept < LONGEST_WAIT_STEP_NS ? slept : LONGEST_WAIT_STEP_NS;
}

static void wait_for_recorder(struct ring_writer *ring, const struct ring_block *block,
                              uint64_t control)
{
    struct ring_header *header = ring->header;
    uint64_t start = ring_clock_ns(CLOCK_MONOTONIC);
    uint64_t heartbeat = header->recorder_heartbeat;
    uint64_t silence = 0;
    ring->waiters++;
    while (recorder_needs(header, block, control) && block->control == control) {
        silence += sleep_a_step(ring);
        if (header->recorder_heartbeat != heartbeat) {
            heartbeat = header->recorder_heartbeat;
            silence = 0;
        } else if (silence >= LONGEST_SILENCE_NS) {
            /* Nobody waits again until the recorder shows a sign of life. */
            header->abandoned_heartbeat = heartbeat;
        }
    }
    ring->waiters--;
    header->recorder_waits++;
    header->recorder_wait_ns += ring_clock_ns(CLOCK_MONOTONIC) - start;
}

enum attempt { BLOCK_TAKEN, BLOCK_IN_USE, RACE_LOST };

static enum attempt take_block(struct ring_writer *ring, struct ring_block *block, uint64_t claimed)
{
    uint64_t control = atomic_load_explicit(&block->control, memory_order_acquire);
    if (ring_control_state(control) == RING_BLOCK_WRITING || control > claimed)
        return BLOCK_IN_USE;

    if (recorder_needs(ring->header, block, control)) {
        /* Sealed, it cannot gain events while the recorder catches up. */
        uint64_t sealed = ring_control_in_state(control, RING_BLOCK_SEALED);
        if (!atomic_compare_exchange_strong(&block->control, &control, sealed))
            return RACE_LOST;
        control = sealed;
        wait_for_recorder(ring, block, control);
    }
    if (!atomic_compare_exchange_strong(&block->control, &control, claimed))
        return RACE_LOST;
    /* A reader that copies any byte stored after this must then see the new sequence. */
    atomic_thread_fence(memory_order_release);
    return BLOCK_TAKEN;
}

struct ring_block *ring_claim_block(struct ring_writer *ring, uint64_t *control)
{
    struct ring_header *header = ring->header;
    uint64_t left_sequence = ring_control_sequence(*control);
    for (uint32_t tries = 0; tries < ring_extent_blocks(header->extent);) {
        uint64_t ticket = atomic_fetch_add(&header->next_ticket, 1);
        note_if_late(ring, left_sequence, ticket);
        struct ring_block *block = block_for_ticket(ring, ticket);
        *control = ring_control(ticket + 1, 0, RING_BLOCK_WRITING);
        enum attempt attempt = take_block(ring, block, *control);
        if (attempt == BLOCK_TAKEN)
            return block;
        /* Losing a race, as after a wait for the recorder, does not show that the ring is full. */
        tries += attempt == BLOCK_IN_USE;
    }
    return NULL;
}
