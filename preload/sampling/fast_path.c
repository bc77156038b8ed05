#include "preload/sampling/fast_path.h"

#include "preload/loader/next.h"
#include "preload/sampling/gaps.h"
#include "preload/state/settings.h"
#include "ringbuf/format/mode.h"

/* Keeps every size that passes within the size classes. */
#define LONGEST_GAP (UINT64_C(1) << (SIZE_CLASS_COUNT - 2))

__thread struct fast_path_state fast_path;

/* The fast path sets no guard, so it is only for allocators that do not make one of the common
 * functions out of another. */
static bool allocator_keeps_to_itself(void)
{
    return !code_ranges.wrapper.size &&
           (malloc_is_from("__libc_start_main") || malloc_is_from("mallocx") ||
            malloc_is_from("mi_malloc") || malloc_is_from("tc_malloc"));
}

void fast_path_start_process(void)
{
    /* A call that a forking signal handler has interrupted may yet count into the old totals. */
    fast_path = (struct fast_path_state){.totals = fast_path.totals};
    samples_start_process();
    if (process->token && !next.obstacle && !settings.latency && !settings.free_stacks &&
        allocator_keeps_to_itself())
        process->fast_path_mode_word = &process->ring.header->mode_word;
}

void fast_path_follow_mode(struct lane *lane, uint32_t word)
{
    enum trace_mode mode = ring_mode_in(word);
    fast_path.totals = &lane->writer.row->totals;
    /* A handler's call must find the totals there. */
    atomic_signal_fence(memory_order_seq_cst);
    fast_path.when_resumed = (struct fast_path_words){
        .counting = mode == MODE_SAMPLED || mode == MODE_COUNTERS ? word : 0,
        .paused = mode == MODE_PAUSED ? word : 0,
        .recording = mode_sees_every_call(mode) ? word : 0,
    };
}

static void draw_gap(struct lane *lane)
{
    fast_path.level = samples_level();
    uint64_t gap =
        random_gap(&lane->random_state, (uint64_t)settings.sample_bytes << (fast_path.level - 1));
    fast_path.until_sample = gap < LONGEST_GAP ? gap : LONGEST_GAP;
}

unsigned fast_path_reach_sample(struct lane *lane, uint64_t size)
{
    /* A thread's first gap is drawn at its first allocation. */
    if (!fast_path.level) {
        lane->random_state +=
            process->ring.header->identity.id * (lane->writer.row->thread * 2 + 1);
        draw_gap(lane);
        if (fast_path_passes(size))
            return 0;
    }
    unsigned level = fast_path.level;
    draw_gap(lane);
    return level;
}
