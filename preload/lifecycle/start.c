#include "preload/lifecycle/start.h"

#include <errno.h>
#include <sys/auxv.h>

#include "preload/folder/budget.h"
#include "preload/folder/ring_file.h"
#include "preload/ledger/ledger.h"
#include "preload/lifecycle/early_calls.h"
#include "preload/lifecycle/inspection.h"
#include "preload/lifecycle/rss.h"
#include "preload/lifecycle/scratch_ring.h"
#include "preload/lifecycle/thread_lane.h"
#include "preload/loader/dlsym_users.h"
#include "preload/loader/next.h"
#include "preload/loader/plugins.h"
#include "preload/loader/unhooked.h"
#include "preload/sampling/fast_path.h"
#include "preload/sandbox/filters.h"
#include "preload/stacks/modules.h"
#include "preload/stacks/stored_stacks.h"
#include "preload/state/dense_memory.h"
#include "preload/state/patching.h"
#include "preload/state/program.h"
#include "preload/state/settings.h"
#include "preload/system/memory.h"
#include "preload/system/signals.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/system/placement.h"
#include "ringbuf/system/syscall.h"

enum { EMPTY_TIMINGS = 64 };

/* A forked child keeps these. */
static bool has_started, trusts_madvise;
static uint64_t ring_id;

static uint32_t measure_empty_duration(enum trace_clock clock)
{
    uint64_t shortest = UINT32_MAX;
    for (int i = 0; i < EMPTY_TIMINGS; i++) {
        uint64_t start = ring_clock_ticks(clock);
        uint64_t duration = ring_clock_ticks(clock) - start;
        shortest = duration < shortest ? duration : shortest;
    }
    return (uint32_t)shortest;
}

static bool open_ring(bool forked)
{
    /* A child that has lost the right to the folder runs on silently. */
    if (!ring_file_create(&process->ring, trusts_madvise, !forked))
        return false;

    struct ring_header *header = process->ring.header;
    program_describe(&process->ring);
    header->identity.forked_from = ring_id;
    header->start_mode = settings.mode;
    header->mode_word = ring_first_mode_word(settings.mode);
    header->modes_used = 1U << settings.mode;
    header->sample_bytes = settings.sample_bytes;
    header->obstacle = patching_obstacle(next.obstacle);
    header->is_attached = attachment.is_injected && !forked;
    header->was_searched = attachment.is_injected || patching.verdict != PLAN_UNKNOWN;
    unhooked_note_in(&process->ring);
    header->is_removed_at_end = settings_remove_ring_at_end();
    header->timed = settings.latency;
    header->empty_duration = measure_empty_duration(settings.clock);
    ring_writer_publish(&process->ring);
    budget_enforce();

    ring_id = header->identity.id;
    if (!forked && settings_remove_ring_at_end())
        ring_file_remove_handed_over();
    return true;
}

/* A parent may have used every descriptor. Nothing else runs in its child yet, to see the limit. */
static bool open_ring_above_limit(void)
{
    struct rlimit64 limit = {0};
    if (SYSCALL(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) != 0 || limit.rlim_cur >= limit.rlim_max)
        return false;
    const struct rlimit64 raised = {limit.rlim_max, limit.rlim_max};
    if (SYSCALL(prlimit64, 0, RLIMIT_NOFILE, &raised, NULL) != 0)
        return false;
    process->ring = (struct ring_writer){0};
    bool opened = open_ring(true);
    SYSCALL(prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return opened;
}

/* A privileged program must not do as its caller says. */
static char *const *trusted_environment(void)
{
    if (attachment.is_injected)
        return patching.settings;
    return getauxval(AT_SECURE) ? NULL : program_environment();
}

static void prepare_first_image(void)
{
    settings_read(trusted_environment());
    program_remember();
    trusts_madvise = ring_madvise_works();
    process_is_wiped_by_fork =
        trusts_madvise &&
        SYSCALL(madvise, &process_pages, sizeof process_pages, MADV_WIPEONFORK) == 0;
}

static void start_image(void)
{
    INVARIANT(process->state == PROCESS_STARTING && next.resolved);
    bool forked = has_started;
    has_started = true;
    process_generation++;
    if (!forked)
        prepare_first_image();
    process->pid = (int32_t)SYSCALL(getpid);
    private_memory_forget();
    this_thread.lanes_entered = 0;
    if (process->pid < 0 || !(open_ring(forked) || (forked && open_ring_above_limit()))) {
        plugins_start_process(false);
        process->state = PROCESS_UNTRACED;
        return;
    }

    plugins_start_process(next.obstacle != RING_SANITIZER);
    walker_start_process(settings.depth);
    dense_memory_start_process();
    stored_stacks_start_process();
    ledger_start_process();
    modules_start_process();
    threads_start_process();
    rss_start_process();
    inspection_start_process();
    process->token = process_is_wiped_by_fork ? process_generation : 0;
    fast_path_start_process();
    placement_begin();
    /* Other threads and signal handlers go by this, so all that they use is ready before it. */
    process->state = PROCESS_TRACED;
    process->ring.header->laneless_events += process->calls_while_starting;
    ledger_miss_calls(process->calls_while_starting);

    struct lane *lane = lane_enter_in_traced_process();
    if (lane) {
        /* Until `attach` has patched the allocator, an unload would go unseen. */
        if (!forked && !attachment.is_injected) {
            if (!process->ring.header->obstacle)
                dlsym_users_start();
            unhooked_note_in(&process->ring);
            modules_announce_initial();
            early_calls_record(lane);
        }
        lane_leave(lane);
    }
}

static void wipe_if_forked(void)
{
    scratch_ring_install_if_due();
    if (process->state == PROCESS_ON_SCRATCH_RING && !scratch_ring_is_needed())
        scratch_ring_remove();
    if (!process_state_is_parents())
        return;
    if (!trusts_madvise)
        ring_writer_close(&process->ring);
    memset(process, 0, sizeof *process);
}

static void start_if_first(void)
{
    if (!process_generation)
        filters_inherit(trusted_environment());
    struct held_signals signals = signals_hold();
    enum process_state state = PROCESS_NEW;
    if (atomic_compare_exchange_strong(&process->state, &state, PROCESS_STARTING)) {
        int program_errno = errno;
        start_image();
        errno = program_errno;
    }
    signals_release(&signals);
}

bool process_ensure_started(void)
{
    if (!next_ensure_resolved())
        return false;
    wipe_if_forked();
    if (process->state == PROCESS_NEW && !(attachment.is_injected && attachment.is_closed))
        start_if_first();
    return process->state == PROCESS_TRACED;
}

bool process_start_attached(void)
{
    process->state = PROCESS_NEW;
    start_if_first();
    return process->state == PROCESS_TRACED;
}

void process_forget_image(void)
{
    /* A child that never started has its parent's pointers, but not the memory. */
    if (process->pid == SYSCALL(getpid)) {
        if (process->ring.header && settings_remove_ring_at_end())
            ring_file_remove();
        ring_writer_close(&process->ring);
        private_memory_release();
    }
    modules_forget_loads();
    memset(process, 0, sizeof *process);
    memset(&settings, 0, sizeof settings);
    has_started = false;
    ring_id = 0;
}

enum process_role process_role(void)
{
    if (!next_ensure_resolved())
        return ROLE_NOT_TRACED;
    /* The caller is about to leave, or has nothing to do with the interrupted call. */
    scratch_ring_install_if_due();
    if (process->state == PROCESS_ON_SCRATCH_RING)
        scratch_ring_remove();
    if (process_is_wiped_by_fork || process->state == PROCESS_NEW)
        process_ensure_started();
    if (process->state != PROCESS_TRACED)
        return ROLE_NOT_TRACED;

    long pid = SYSCALL(getpid);
    if (pid == process->pid || pid < 0)
        return ROLE_OWNER;
    /* Without wiping, a vfork child cannot be told from a forked one that has yet to start. */
    return process_is_wiped_by_fork ? ROLE_VFORK_CHILD : ROLE_NOT_TRACED;
}
