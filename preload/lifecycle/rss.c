#include "preload/lifecycle/rss.h"

#include <sys/resource.h>

#include "preload/loader/older_glibc.h"
#include "preload/state/process.h"
#include "preload/system/files.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/claim.h"

enum { SAMPLE_INTERVAL_NS = 10000000, FLIGHT_INTERVAL_NS = 1000000000, KIB = 1024 };
enum { BLIND_INTERVAL_NS = 1000000000 };

static atomic_flag sampling;
static _Atomic uint64_t next_sample_ns;
static uint64_t last_high_water;
static uint64_t last_sample;
static _Atomic uint64_t ring_bytes_before_fall;
static uint64_t next_blind_ns; /* when to say again that a fall would go unseen */
/* What getrusage reported at the start. After an exec it covers the earlier images too, and after a
 * fork it is what was copied from the parent. */
static uint64_t inherited_high_water;

static uint64_t high_water_from_rusage(void)
{
    struct rusage usage = {0};
    SYSCALL(getrusage, RUSAGE_THREAD, &usage);
    return (uint64_t)usage.ru_maxrss * KIB;
}

void rss_start_process(void)
{
    atomic_flag_clear(&sampling);
    next_sample_ns = process->ring.header->identity.start_ns + SAMPLE_INTERVAL_NS;
    last_high_water = 0;
    ring_bytes_before_fall = 0;
    last_sample = 0;
    next_blind_ns = next_sample_ns + BLIND_INTERVAL_NS;
    inherited_high_water = high_water_from_rusage();
    if (process->ring.header->identity.forked_from)
        process->ring.header->shared_rss_bytes = inherited_high_water;
}

static uint64_t without_ring(uint64_t bytes)
{
    uint64_t ring_bytes = (uint64_t)process->ring.header->resident_bytes;
    return bytes > ring_bytes ? bytes - ring_bytes : 0;
}

/* The ring's part is known only for the present, so a peak is taken when it is new. */
static bool note_high_water(uint64_t high_water)
{
    struct ring_header *header = process->ring.header;
    if (high_water <= last_high_water)
        return false;
    last_high_water = high_water;
    uint64_t former = ring_bytes_before_fall;
    uint64_t peak = former ? high_water - (former < high_water ? former : high_water)
                           : without_ring(high_water);
    if (peak > header->peak_rss_bytes)
        RING_SET_OUTCOME(header, peak_rss_bytes, peak);
    return true;
}

static void record_sample(struct lane *lane, uint64_t bytes)
{
    bytes = without_ring(bytes);
    if (bytes > process->ring.header->peak_rss_bytes)
        RING_SET_OUTCOME(process->ring.header, peak_rss_bytes, bytes);
    if (bytes && bytes != last_sample)
        ring_lane_write(&lane->writer,
                        &(struct ring_general_record){.kind = RING_RSS, .words = {bytes}});
    last_sample = bytes;
}

static uint64_t status_bytes(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? text_to_number(text_after(line, label)) * KIB : 0;
}

static bool sample_from_proc(struct lane *lane)
{
    static char status[4096];
    if (!read_small_file("/proc/thread-self/status", status, sizeof status))
        return false;
    /* A fork leaves out the pages of files, which the child then maps again as it uses them. */
    uint64_t of_files = status_bytes(status, "\nRssFile:") + status_bytes(status, "\nRssShmem:");
    if (process->ring.header->identity.forked_from)
        process->ring.header->shared_rss_bytes = inherited_high_water + without_ring(of_files);
    note_high_water(status_bytes(status, "\nVmHWM:"));
    record_sample(lane, status_bytes(status, "\nVmRSS:"));
    return true;
}

/* Needs no descriptor, but sees only new highs. */
static void sample_from_rusage(struct lane *lane)
{
    uint64_t high_water = high_water_from_rusage();
    if (high_water > inherited_high_water && note_high_water(high_water)) {
        record_sample(lane, high_water);
    } else if (next_sample_ns >= next_blind_ns) {
        next_blind_ns = next_sample_ns + BLIND_INTERVAL_NS;
        ring_lane_write(&lane->writer, &(struct ring_general_record){.kind = RING_RSS_UNSEEN});
        last_sample = 0;
    }
}

static void sample(struct lane *lane, bool may_open_a_file)
{
    if (atomic_flag_test_and_set(&sampling))
        return;
    if (!may_open_a_file || !sample_from_proc(lane))
        sample_from_rusage(lane);
    atomic_flag_clear(&sampling);
}

void rss_sample_if_due(struct lane *lane)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (now < next_sample_ns)
        return;
    /* A flight recorder makes no other system calls, and a live reader samples from outside. */
    next_sample_ns =
        now + (ring_is_flight_recorder(&process->ring) ? FLIGHT_INTERVAL_NS : SAMPLE_INTERVAL_NS);
    /* Another thread would see the descriptor's number taken, or could close and reuse it. */
    sample(lane, is_single_threaded());
}

void rss_sample_at_end(struct lane *lane)
{
    sample(lane, true);
}

void rss_expect_ring_to_fall(void)
{
    uint64_t none = 0;
    atomic_compare_exchange_strong(&ring_bytes_before_fall, &none,
                                   (uint64_t)process->ring.header->resident_bytes);
}

void rss_sample_after_fall(struct lane *lane)
{
    if (lane)
        sample(lane, true);
    ring_bytes_before_fall = 0;
}
