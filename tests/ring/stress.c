/* usage: stress lapped|recorded THREADS EVENTS [shrinking]
 * Threads write to a tiny ring, or one that shrinks to that, while a cursor reads it. It needs only
 * ringbuf/, so that it can be built with ThreadSanitizer and for other processors. Prints
 * "DELIVERED LOST". */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ringbuf/read/decoder.h"
#include "ringbuf/write/shrink.h"
#include "tests/ring/story.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

enum { MAX_THREADS = 64, HEARTBEAT_US = 10000, IDLE_US = 100 };
enum { LARGE_SIZE = 768 << 10, TINY_SIZE = 64 << 10, TICKETS_PER_SHRINK = 200 };

struct follower {
    struct ring_copy *copy;
    struct ring_decoder decoder;
    uint64_t next_event, stamp;
    uint32_t stack[STORY_DEPTH];
};

static struct story_ring ring;
static struct ring_lane lanes[MAX_THREADS];
static uint64_t thread_count, events_each;
static _Atomic uint64_t threads_done;
static atomic_bool reader_done;

static struct ring_cursor cursor;
static struct follower followers[MAX_THREADS];
static uint64_t delivered;

_Noreturn static void fail(const char *condition, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, line, condition);
    unlink(ring.path);
    abort();
}

static void *write_events(void *data)
{
    struct ring_lane *lane = data;
    uint32_t thread = (uint32_t)(lane - lanes) + 1;
    CHECK(ring_lane_init(lane, &ring.writer));
    ring_lane_set_owner(lane, thread, (int32_t)thread);
    for (uint64_t number = 0; number < events_each; number++)
        story_write(&ring, lane, thread, number);
    threads_done++;
    return NULL;
}

static void check_frames(struct follower *follower, const struct ring_record *record,
                         struct story_event event)
{
    CHECK(record->frames_kept + record->frames_added == event.depth);
    const uint8_t *ids = record->frame_ids;
    for (uint32_t i = record->frames_kept; i < event.depth; i++)
        follower->stack[i] = (uint32_t)ring_get_number(&ids);
    for (uint32_t i = 0; i < event.depth; i++)
        CHECK(follower->stack[i] == ring.frames[event.frames[i]]);
}

static void check_event(struct follower *follower, const struct ring_record *record)
{
    struct story_event event =
        story_event((uint32_t)(follower - followers) + 1, follower->next_event++);
    CHECK(record->words[0] == event.address && record->words[1] == event.size);
    if (event.stored_stack >= 0)
        CHECK(record->has_stack && record->stored_stack == ring.stored_stacks[event.stored_stack]);
    else
        check_frames(follower, record, event);
    CHECK(follower->decoder.stamp >= follower->stamp);
    follower->stamp = follower->decoder.stamp;
    delivered++;
}

static void catch_up(struct follower *follower)
{
    if (!follower->copy)
        return;
    ring_cursor_extend(&cursor, follower->copy);
    while (ring_decode_head(&follower->decoder)) {
        struct ring_record record;
        CHECK(ring_decode_body(&follower->decoder, &record));
        if (record.kind == RING_ALLOC)
            check_event(follower, &record);
        else
            CHECK(record.kind == RING_OWNER || record.kind == RING_ANCHOR);
    }
}

static void take_copy(void *context, struct ring_copy *copy)
{
    (void)context;
    struct ring_decoder decoder;
    struct ring_record owner;
    ring_decoder_start(&decoder, copy);
    CHECK(ring_decode_head(&decoder) && ring_decode_body(&decoder, &owner));
    CHECK(owner.kind == RING_OWNER && owner.words[0] - 1 < thread_count);

    struct follower *follower = &followers[owner.words[0] - 1];
    catch_up(follower);
    CHECK(copy->first_event >= follower->next_event);
    free(follower->copy);
    follower->copy = copy;
    follower->decoder = decoder;
    follower->next_event = copy->first_event;
}

static void read_events(void)
{
    for (bool last_round = false; !last_round;) {
        uint64_t delivered_before = delivered;
        last_round = threads_done == thread_count;
        ring_cursor_fetch(&cursor, SIZE_MAX, take_copy, NULL);
        for (size_t i = 0; i < thread_count; i++)
            catch_up(&followers[i]);
        if (delivered == delivered_before)
            usleep(IDLE_US);
    }
    reader_done = true;
}

static void *beat(void *unused)
{
    while (!reader_done) {
        atomic_fetch_add_explicit(&ring.writer.header->recorder_heartbeat, 1, memory_order_relaxed);
        usleep(HEARTBEAT_US);
    }
    return unused;
}

static void *shrink(void *unused)
{
    uint64_t due = 0;
    for (uint64_t size = LARGE_SIZE / 2; size >= TINY_SIZE; size /= 2) {
        due += TICKETS_PER_SHRINK;
        while (ring.writer.header->next_ticket < due && threads_done < thread_count)
            usleep(IDLE_US);
        ring_shrink(&ring.writer, size);
        CHECK(ring_extent_blocks(ring.writer.header->extent) <= size / RING_BLOCK_SIZE);
    }
    return unused;
}

/* ThreadSanitizer compares addresses. A recorder's copies must not race with the writers, so it is
 * given their mapping. Any other reader's may, by design, so it keeps its own; as does one that
 * needs the blocks that they unmap. */
static void open_view(struct ring_view *view, bool is_recorder, bool shrinks)
{
    int fd = open(ring.path, O_RDWR | O_CLOEXEC);
    CHECK(fd >= 0 && ring_view_open(view, fd, ring.writer.header, true, is_recorder) == 0);
    close(fd);
    if (is_recorder && !shrinks) {
        uint8_t *blocks = ring_area_at(&ring.writer.blocks, 0);
        view->header = ring.writer.header;
        view->front.start = blocks - view->checked.first_tables_size;
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 || argc == 5);
    bool shrinks = argc == 5;
    bool is_recorder = strcmp(argv[1], "recorded") == 0;
    thread_count = strtoull(argv[2], NULL, 10);
    events_each = strtoull(argv[3], NULL, 10);
    CHECK(thread_count <= MAX_THREADS);

    static struct ring_view view;
    /* The other clocks pass through a shared word, whose ordering would hide races. */
    story_ring_create_sized(&ring, RING_HAS_TSC ? TRACE_CLOCK_TSC : TRACE_CLOCK_MONOTONIC,
                            is_recorder, shrinks ? LARGE_SIZE : 1);
    ring.writer.concurrent = true;
    open_view(&view, is_recorder, shrinks);
    ring_cursor_init(&cursor, &view, is_recorder);

    pthread_t threads[MAX_THREADS + 2];
    size_t started = 0;
    if (shrinks)
        CHECK(pthread_create(&threads[started++], NULL, shrink, NULL) == 0);
    if (is_recorder)
        CHECK(pthread_create(&threads[started++], NULL, beat, NULL) == 0);
    for (size_t i = 0; i < thread_count; i++)
        CHECK(pthread_create(&threads[started++], NULL, write_events, &lanes[i]) == 0);
    read_events();
    while (started > 0)
        pthread_join(threads[--started], NULL);

    for (size_t i = 0; i < thread_count; i++)
        CHECK(lanes[i].row->events == events_each && followers[i].next_event <= events_each);
    printf("%llu %llu\n", (unsigned long long)delivered,
           (unsigned long long)(thread_count * events_each - delivered));
    story_ring_remove(&ring);
    return 0;
}
