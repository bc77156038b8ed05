/* A stress test seldom laps a reader in the middle of its copy. Here a page fault holds it there.
 */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ringbuf/read/cursor.h"
#include "tests/ring/story.h"

static struct story_ring ring;
static struct ring_lane lane;
static uint64_t written, events_during_copy;
static uint8_t *guarded;

static size_t guarded_size(void)
{
    return (size_t)getpagesize() + sizeof(struct ring_copy);
}

static void write_events(uint64_t count)
{
    while (count-- > 0)
        story_write(&ring, &lane, 1, written++);
}

static void write_during_copy(int number)
{
    (void)number;
    write_events(events_during_copy);
    mprotect(guarded, guarded_size(), PROT_READ | PROT_WRITE);
}

/* Copies the first block while `events` more are written. Returns the length that it accepted. */
static uint32_t copy_during(uint64_t events)
{
    story_ring_create(&ring, TRACE_CLOCK_MONOTONIC, false);
    lane = (struct ring_lane){0};
    assert_true(ring_lane_init(&lane, &ring.writer));
    ring_lane_set_owner(&lane, 1, 1);
    written = 0;
    write_events(10);

    static struct ring_view view;
    struct ring_cursor cursor;
    int fd = open(ring.path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(ring_view_open(&view, fd, ring.writer.header, true, false), 0);
    ring_cursor_init(&cursor, &view, false);

    /* The copy's records start on a page that cannot be written yet. */
    size_t page = (size_t)getpagesize();
    uint8_t *pages =
        mmap(NULL, page + guarded_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages, page, PROT_READ | PROT_WRITE), 0);
    guarded = pages + page;
    struct ring_copy *copy = (struct ring_copy *)(guarded - offsetof(struct ring_copy, records));
    copy->sequence = 1;
    events_during_copy = events;
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_handler = write_during_copy, .sa_flags = SA_RESETHAND}, NULL);
    ring_cursor_extend(&cursor, copy);
    assert_int_equal(written, 10 + events);

    uint32_t length = copy->length;
    munmap(pages, page + guarded_size());
    ring_view_close(&view);
    close(fd);
    story_ring_remove(&ring);
    return length;
}

static void a_block_that_grows_during_its_copy_is_kept(void **state)
{
    (void)state;
    assert_true(copy_during(10) > 0);
}

static void a_block_that_is_reused_during_its_copy_is_dropped(void **state)
{
    (void)state;
    assert_int_equal(copy_during(20000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_that_grows_during_its_copy_is_kept),
        cmocka_unit_test(a_block_that_is_reused_during_its_copy_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
