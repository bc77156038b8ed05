#include "tests/ring/story.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ringbuf/format/mode.h"
#include "ringbuf/format/stored_stack.h"
#include "ringbuf/write/fixed.h"
#include "ringbuf/write/tables.h"

/* Events come in runs. Those of every other run are small and close, and have stored stacks. */
enum { RUN_LENGTH = 8 };

static void take_stored_stack(struct story_event *event, int index)
{
    event->stored_stack = index;
    event->depth = 1 + (uint32_t)index;
    for (uint32_t i = 0; i < event->depth; i++)
        event->frames[i] = (uint8_t)(index * 5 + i);
}

static ring_ref store_stack(struct story_ring *ring, int index)
{
    struct story_event event;
    take_stored_stack(&event, index);
    ring_ref entry = ring_table_add(
        &ring->writer, sizeof(struct ring_stored_stack) + event.depth * sizeof(uint32_t),
        RING_TABLE_UNIT);
    struct ring_stored_stack *stack = ring_table_at(&ring->writer, entry);
    stack->depth = event.depth;
    for (uint32_t i = 0; i < event.depth; i++)
        stack->frames[i] = ring->frames[event.frames[i]];
    stack->hash = (uint32_t)ring_stack_hash(stack->frames, event.depth);
    return entry;
}

void story_ring_create(struct story_ring *ring, enum trace_clock clock, bool has_recorder)
{
    story_ring_create_sized(ring, clock, has_recorder, 1);
}

void story_ring_create_sized(struct story_ring *ring, enum trace_clock clock, bool has_recorder,
                             uint64_t size)
{
    memset(ring, 0, sizeof *ring);
    snprintf(ring->path, sizeof ring->path, P_tmpdir "/story-%d-%llx" RING_SUFFIX, getpid(),
             (unsigned long long)ring_clock_ns(CLOCK_REALTIME));
    struct ring_options options = {
        .path = ring->path,
        .size = size,
        .page_size = (uint32_t)getpagesize(),
        .clock = clock,
        .has_recorder = has_recorder,
        .trusts_madvise = ring_madvise_works(),
    };
    int error = ring_writer_create(&ring->writer, &options);
    if (error) {
        fprintf(stderr, "cannot create %s: %s\n", ring->path, strerror(-error));
        abort();
    }
    for (size_t i = 0; i < STORY_FRAMES; i++) {
        ring->frames[i] = ring_table_add(&ring->writer, sizeof(struct ring_frame), RING_TABLE_UNIT);
        struct ring_frame *frame = ring_table_at(&ring->writer, ring->frames[i]);
        *frame = (struct ring_frame){.address = i + 1, .kind = FRAME_RETURN};
    }
    for (int i = 0; i < STORY_STORED_STACKS; i++)
        ring->stored_stacks[i] = store_stack(ring, i);
    struct ring_header *header = ring->writer.header;
    header->mode_word = ring_first_mode_word(header->start_mode);
    header->modes_used = 1U << header->start_mode;
    ring_writer_publish(&ring->writer);
}

void story_ring_remove(struct story_ring *ring)
{
    ring_writer_close(&ring->writer);
    unlink(ring->path);
}

static uint64_t scramble(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Numbers come in every length, and a stack shares some of its outer frames with the last one. */
struct story_event story_event(uint32_t thread, uint64_t number)
{
    uint64_t bits = scramble((uint64_t)thread << 40 | number);
    struct story_event event = {
        .address = bits >> (bits >> 58) | 1,
        .size = scramble(bits) >> (bits >> 52 & 63),
        .depth = 1 + (uint32_t)(bits >> 32) % STORY_DEPTH,
        .stored_stack = -1,
    };
    if (number / RUN_LENGTH % 2) {
        event.address = (uint32_t)bits >> 1 | 1;
        event.size = (uint16_t)event.size;
        take_stored_stack(&event, (int)(bits >> 40) % STORY_STORED_STACKS);
        return event;
    }
    for (uint32_t i = 0; i < event.depth; i++)
        event.frames[i] = (thread + i + (number >> (STORY_DEPTH - i) / 4)) % STORY_FRAMES;
    return event;
}

static uint32_t frames_in_common(const struct story_event *a, const struct story_event *b)
{
    uint32_t count = 0;
    while (count < a->depth && count < b->depth && a->frames[count] == b->frames[count])
        count++;
    return count;
}

void story_write(const struct story_ring *ring, struct ring_lane *lane, uint32_t thread,
                 uint64_t number)
{
    struct story_event event = story_event(thread, number);
    struct ring_heap_record record = {
        .kind = RING_ALLOC,
        .call = CALL_MALLOC,
        .address = event.address,
        .size = event.size,
        .duration = RING_NOT_TIMED,
    };
    uint32_t ids[STORY_DEPTH];
    if (event.stored_stack >= 0) {
        record.stack.stored = ring->stored_stacks[event.stored_stack];
        if (ring_lane_write_fixed(lane, RING_ALLOC, CALL_MALLOC, event.address, event.size,
                                  record.stack.stored))
            return;
    } else {
        /* A stored stack leaves the lane's last one as it was. */
        uint64_t back = number % RUN_LENGTH ? 1 : 1 + RUN_LENGTH;
        struct story_event last =
            number ? story_event(thread, number - back) : (struct story_event){0};
        for (uint32_t i = 0; i < event.depth; i++)
            ids[i] = ring->frames[event.frames[i]];
        record.stack = (struct ring_stack){
            .ids = ids, .depth = event.depth, .kept = frames_in_common(&event, &last)};
    }
    ring_lane_write_heap(lane, &record);
}
