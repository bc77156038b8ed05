#include "preload/folder/budget.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/folder/ring_names.h"
#include "preload/folder/sweep_state.h"
#include "preload/state/settings.h"
#include "preload/system/files.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/liveness.h"
#include "ringbuf/system/syscall.h"

enum {
    SLICE_FILES = 128,
    /* A slice of N files is swept with a chance of this in N, so the mean cost has a bound. */
    FILES_PER_START = 16,
    /* After this, what is left to remove waits for the next start. */
    REMOVING_NS = 1000000,
    /* However slow it is, a start that removes more than it adds lets the folder catch up. */
    LEAST_REMOVALS = 2,
    STAT_BLOCK_SIZE = 512,
};

#define SECOND_NS UINT64_C(1000000000)
/* How long after its parent's end a program may still be loading. */
#define LONGEST_LOAD_NS (10 * SECOND_NS)

struct candidate {
    struct ring_name name;
    struct weighed_ring ring;
    bool is_removed;
};

struct sweep {
    int folder;
    uint64_t deadline_ns;
    size_t files, count;
    uint64_t bytes;
    struct candidate slice[SLICE_FILES]; /* oldest first */
    struct sweep_state state;

    struct ring_header header; /* of the ring that was opened last */
    struct procfs procfs;
};

/* By the last write, so that a service that has just ended after a month is not the first to go. */
static bool is_older(const struct candidate *a, const struct candidate *b)
{
    if (a->ring.written_ns != b->ring.written_ns)
        return a->ring.written_ns < b->ring.written_ns;
    return a->name.wall_ns < b->name.wall_ns;
}

static bool list_ring(void *context, const char *name)
{
    struct sweep *sweep = context;
    if (++sweep->files > SLICE_FILES)
        return false;
    struct candidate added = {0};
    static struct stat status;
    if (!ring_name_parse(name, &added.name) ||
        SYSCALL(newfstatat, sweep->folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
        return true;
    added.ring.written_ns =
        (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
    added.ring.bytes = (uint64_t)status.st_blocks * STAT_BLOCK_SIZE;
    sweep->bytes += added.ring.bytes;

    size_t at = sweep->count++;
    for (; at > 0 && is_older(&added, &sweep->slice[at - 1]); at--)
        sweep->slice[at] = sweep->slice[at - 1];
    sweep->slice[at] = added;
    return true;
}

/* Returns a descriptor, having filled the sweep's header; or a negative errno. Only a published
 * ring opens, whose writer has no more need to take the lock that is tried here. */
static long open_ring(struct sweep *sweep, const struct candidate *candidate, int access)
{
    char name[RING_NAME_SIZE];
    ring_name_write(&candidate->name, name);
    struct ring_header *header = &sweep->header;
    long fd = SYSCALL(openat, sweep->folder, name, access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || (SYSCALL(read, fd, header, sizeof *header) == sizeof *header &&
                   header->magic == RING_MAGIC && header->version <= RING_VERSION))
        return fd;
    SYSCALL(close, fd);
    return -EINVAL;
}

static bool has_ended(struct sweep *sweep, long fd)
{
    int32_t writer_pid = 0;
    return ring_liveness((int)fd, &sweep->header, &sweep->procfs, &writer_pid) == RING_HAS_ENDED;
}

static void find_ending(struct sweep *sweep, struct candidate *candidate)
{
    const struct ring_header *header = &sweep->header;
    long fd = open_ring(sweep, candidate, O_RDONLY);
    candidate->is_removed = fd == -ENOENT;
    if (fd < 0)
        candidate->ring.ending = MUST_STAY;
    else if (!header->end)
        candidate->ring.ending = has_ended(sweep, fd) ? ENDED_BY_SIGNAL : MUST_STAY;
    else if (header->end == RING_EXITED && header->exit_status > 0)
        candidate->ring.ending = ENDED_FAILING;
    if (fd >= 0)
        SYSCALL(close, fd);
}

static void remember_removal(struct sweep *sweep)
{
    const struct ring_header *header = &sweep->header;
    struct removed_parents *removed = &sweep->state.removed[0];
    if (header->end == RING_EXITED && !header->children_started)
        return;
    removed_parents_add(removed, &header->identity.process);
    uint64_t end_ns =
        header->end ? (uint64_t)ring_end_wall_ns(header) : ring_clock_ns(CLOCK_REALTIME);
    if (end_ns + LONGEST_LOAD_NS > removed->latest_child_ns)
        removed->latest_child_ns = end_ns + LONGEST_LOAD_NS;
}

/* Returns whether the ring is gone, if only because another process was quicker. */
static bool remove_unless_in_use(struct sweep *sweep, const struct candidate *candidate)
{
    long fd = open_ring(sweep, candidate, O_RDONLY);
    if (fd < 0)
        return fd == -ENOENT;
    char name[RING_NAME_SIZE];
    ring_name_write(&candidate->name, name);
    long error = has_ended(sweep, fd) ? SYSCALL(unlinkat, sweep->folder, name, 0) : -EBUSY;
    SYSCALL(close, fd);
    if (!error)
        remember_removal(sweep);
    return !error || error == -ENOENT;
}

/* Returns false if it ran out of time. */
static bool remove_as_planned(struct sweep *sweep)
{
    struct removal_plan *plan = &sweep->state.plan;
    unsigned removals = 0;
    for (struct candidate *at = sweep->slice; at < sweep->slice + sweep->count; at++) {
        if (!plan_removes(plan, &at->ring, settings.budget))
            continue;
        if (removals >= LEAST_REMOVALS && ring_clock_ns(CLOCK_MONOTONIC) > sweep->deadline_ns)
            return false;
        at->is_removed = remove_unless_in_use(sweep, at);
        if (at->is_removed)
            plan_note_removal(plan, &at->ring);
        else
            at->ring.ending = MUST_STAY;
        removals += at->is_removed;
    }
    return true;
}

static bool was_removed(const struct sweep *sweep, const struct ring_process_key *process)
{
    return removed_parents_have(&sweep->state.removed[0], process) ||
           removed_parents_have(&sweep->state.removed[1], process);
}

/* A parent's ring names its children, but a program's does not say that its parent had one. */
static void mark_if_bereaved(struct sweep *sweep, const struct candidate *candidate)
{
    struct ring_header *header = &sweep->header;
    long fd = open_ring(sweep, candidate, O_RDWR);
    if (fd < 0)
        return;
    if (!header->relative_removed && !header->identity.forked_from &&
        (was_removed(sweep, &header->identity.parent) ||
         was_removed(sweep, &header->identity.process))) {
        uint64_t written_ns = candidate->ring.written_ns;
        const struct timespec times[] = {
            {.tv_nsec = UTIME_OMIT},
            {(time_t)(written_ns / SECOND_NS), (long)(written_ns % SECOND_NS)}};
        header->relative_removed = 1;
        SYSCALL(pwrite64, fd, &header->relative_removed, sizeof header->relative_removed,
                offsetof(struct ring_header, relative_removed));
        SYSCALL(utimensat, fd, NULL, times, 0);
    }
    SYSCALL(close, fd);
}

static void find_endings(struct sweep *sweep, uint64_t written_by_ns)
{
    for (size_t i = 0; i < sweep->count && sweep->slice[i].ring.written_ns <= written_by_ns; i++)
        find_ending(sweep, &sweep->slice[i]);
}

static void count_slice(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++)
        if (!sweep->slice[i].is_removed)
            census_add(&sweep->state.census, &sweep->slice[i].ring);
}

static void carry_out_plan(struct sweep *sweep)
{
    const struct removed_parents *removed = sweep->state.removed;
    sweep->state.is_behind = !remove_as_planned(sweep);
    for (const struct candidate *at = sweep->slice; at < sweep->slice + sweep->count; at++)
        if (!at->is_removed && (at->name.wall_ns < removed[0].latest_child_ns ||
                                at->name.wall_ns < removed[1].latest_child_ns))
            mark_if_bereaved(sweep, at);
}

static void begin_lap(struct sweep_state *state)
{
    state->plan = plan_removals(&state->census, settings.budget);
    memset(&state->census, 0, sizeof state->census);
    state->census.started_ns = ring_clock_ns(CLOCK_REALTIME);
    state->position = 0;
    state->removed[1] = state->removed[0];
    memset(&state->removed[0], 0, sizeof state->removed[0]);
}

/* The one slice is its own census. Without a state, it does what it can with a larger folder. */
static void sweep_first_slice(struct sweep *sweep)
{
    struct sweep_state *state = &sweep->state;
    each_file_in(sweep->folder, &state->position, list_ring, sweep);
    if (sweep->bytes <= settings.budget)
        return;
    state->census.started_ns = ring_clock_ns(CLOCK_REALTIME);
    find_endings(sweep, UINT64_MAX);
    count_slice(sweep);
    begin_lap(state);
    /* The order is known exactly, and a ring that turns out to be live leaves its turn to others.
     */
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++)
        state->plan.due_ns[ending] = UINT64_MAX;
    carry_out_plan(sweep);
}

static void sweep_small_folder(struct sweep *sweep)
{
    sweep_first_slice(sweep);
    if (!sweep->state.is_behind) {
        sweep_state_remove(sweep->folder);
        return;
    }
    memset(&sweep->state, 0, sizeof sweep->state);
    long fd = sweep_state_take(sweep->folder, &sweep->state);
    sweep->state.is_behind = true;
    if (fd >= 0)
        sweep_state_put_back((int)fd, &sweep->state);
}

static void sweep_next_slice(struct sweep *sweep)
{
    struct sweep_state *state = &sweep->state;
    if (!state->census.started_ns)
        begin_lap(state);
    int64_t position = state->position;
    bool ends_lap = each_file_in(sweep->folder, &position, list_ring, sweep);
    /* It never goes back, or a crash that has been spared would be counted as a clean end again. */
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++)
        if (state->plan.due_ns[ending] > state->inspected_ns)
            state->inspected_ns = state->plan.due_ns[ending];
    find_endings(sweep, state->inspected_ns);
    if (state->inspected_ns > state->census.started_ns)
        state->inspected_ns = state->census.started_ns;
    uint64_t bytes_before = state->plan.bytes;
    carry_out_plan(sweep);
    if (state->is_behind)
        return;
    bool makes_headway = state->plan.bytes < bytes_before;
    count_slice(sweep);
    state->position = position;
    if (ends_lap)
        begin_lap(state);
    /* Each start goes on while there is no plan yet, or one that is worth pursuing. */
    state->is_behind = state->plan.bytes
                           ? state->plan.bytes > settings.budget && (makes_headway || ends_lap)
                           : !ends_lap && sweep->count > 1;
}

static void sweep_crowded_folder(struct sweep *sweep)
{
    long fd = sweep_state_take(sweep->folder, &sweep->state);
    if (fd >= 0) {
        sweep_next_slice(sweep);
        sweep_state_put_back((int)fd, &sweep->state);
    } else if (fd != -EWOULDBLOCK) {
        sweep_first_slice(sweep);
    }
}

static void run_sweep(int folder, void (*sweep_folder)(struct sweep *sweep))
{
    long memory = SYSCALL(mmap, 0, sizeof(struct sweep), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (syscall_failed(memory))
        return;
    struct sweep *sweep = (struct sweep *)memory;
    sweep->folder = folder;
    sweep->deadline_ns = ring_clock_ns(CLOCK_MONOTONIC) + REMOVING_NS;
    sweep_folder(sweep);
    SYSCALL(munmap, memory, sizeof *sweep);
}

/* At least N with a chance of FILES_PER_START in N. */
static size_t draw_most_files(void)
{
    uint64_t seed = ring_clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)SYSCALL(getpid) << 40;
    size_t files = ((size_t)FILES_PER_START << 24) / ((mix_bits(seed) >> 40) + 1);
    return files < SLICE_FILES ? files : SLICE_FILES;
}

static bool count_down(void *context, const char *name)
{
    (void)name;
    size_t *left = context;
    if (!*left)
        return false;
    --*left;
    return true;
}

void budget_enforce(void)
{
    /* A recorder removes each ring itself, once it has read it. */
    if (settings.has_recorder)
        return;
    long folder = SYSCALL(openat, AT_FDCWD, settings.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    size_t most = sweep_state_is_behind((int)folder) ? SLICE_FILES : draw_most_files();
    size_t left = most;
    if (!each_file_in((int)folder, &(int64_t){0}, count_down, &left)) {
        if (most == SLICE_FILES)
            run_sweep((int)folder, sweep_crowded_folder);
    } else if (most - left > 1) {
        run_sweep((int)folder, sweep_small_folder);
    }
    SYSCALL(close, folder);
}
