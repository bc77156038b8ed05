/* Writers on overlayfs that the reader's /proc does not show. */
#include "ringbuf/system/liveness.h"

#include "ringbuf/system/clock.h"
#include "tests/unit/unit.h"

#define HOUR_NS INT64_C(3600000000000)

/* `ahead_ns` is by how much its start is later than now, on its own clock. */
static enum ring_liveness liveness_of(int64_t ahead_ns, int64_t clock_offset_ns)
{
    struct procfs procfs;
    procfs_init(&procfs);
    struct ring_header header = {
        .identity.process = {.pid = 1, .pid_namespace = 1},
        .identity.start_ns =
            ring_clock_ns(CLOCK_MONOTONIC) + (uint64_t)(ahead_ns - procfs.offsets.monotonic_ns),
        .monotonic_offset_ns = clock_offset_ns,
        .lock_is_lost = true,
    };
    return ring_liveness(-1, &header, &procfs, &(int32_t){PROCFS_OUT_OF_SIGHT});
}

static void a_writer_of_this_boot_is_undecided(void **state)
{
    (void)state;
    assert_int_equal(liveness_of(0, 0), RING_IS_UNDECIDED);
    assert_int_equal(liveness_of(HOUR_NS, HOUR_NS), RING_IS_UNDECIDED);
}

static void a_writer_of_an_earlier_boot_has_ended(void **state)
{
    (void)state;
    assert_int_equal(liveness_of(HOUR_NS, 0), RING_HAS_ENDED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_writer_of_this_boot_is_undecided),
        cmocka_unit_test(a_writer_of_an_earlier_boot_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
