#include "preload/folder/budget.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/folder/ring_names.h"
#include "preload/state/settings.h"
#include "preload/system/files.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/liveness.h"
#include "ringbuf/system/syscall.h"

enum {
    /* A folder of N files is swept with a chance of this in N, so the mean cost has a bound. */
    FILES_PER_START = 16,
    STAT_BLOCK_SIZE = 512,
};

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
#define SECOND_NS UINT64_C(1000000000)
/* How long after its parent's end a program may still be loading. */
#define LONGEST_LOAD_NS (10 * SECOND_NS)

struct candidate {
    struct ring_name name;
    struct timespec modified;
    uint64_t bytes;
};

struct sweep {
    int folder;
    size_t capacity, count;
    struct candidate *rings;
    uint64_t bytes;

    /* The processes whose rings were removed: a set of hashes, with twice `capacity` slots. */
    uint64_t *removed;
    uint64_t latest_child_wall_ns; /* no child or successor of theirs started after this */
};

/* Too large for the stack. */
static struct ring_header header;
static struct procfs procfs;

static uint64_t mix(uint64_t number)
{
    number *= MIXER;
    return (number ^ number >> 32) * MIXER;
}

static size_t draw_most_files(void)
{
    uint64_t chance = mix(ring_clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)SYSCALL(getpid) << 40) >> 40;
    return ((size_t)FILES_PER_START << 24) / (chance + 1);
}

static bool count_file(void *context, const char *name)
{
    (void)name;
    struct sweep *sweep = context;
    return ++sweep->count <= sweep->capacity;
}

static bool list_ring(void *context, const char *name)
{
    struct sweep *sweep = context;
    struct candidate *ring = &sweep->rings[sweep->count];
    static struct stat status;
    if (ring_name_parse(name, &ring->name) &&
        SYSCALL(newfstatat, sweep->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
        ring->modified = status.st_mtim;
        ring->bytes = (uint64_t)status.st_blocks * STAT_BLOCK_SIZE;
        sweep->bytes += ring->bytes;
        sweep->count++;
    }
    return sweep->count < sweep->capacity;
}

/* By the last write, so that a service that has just crashed after a month is not the first to go.
 */
static bool is_older(const struct candidate *a, const struct candidate *b)
{
    if (a->modified.tv_sec != b->modified.tv_sec)
        return a->modified.tv_sec < b->modified.tv_sec;
    if (a->modified.tv_nsec != b->modified.tv_nsec)
        return a->modified.tv_nsec < b->modified.tv_nsec;
    return a->name.wall_ns < b->name.wall_ns;
}

static void swap(struct candidate *a, struct candidate *b)
{
    struct candidate kept = *a;
    *a = *b;
    *b = kept;
}

static void sift_down(struct candidate *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_older(&heap[child + 1], &heap[child]);
        if (!is_older(&heap[child], &heap[at]))
            return;
        swap(&heap[child], &heap[at]);
    }
}

/* Returns a descriptor, having filled `header`; or a negative errno. */
static long open_ring(const struct sweep *sweep, const char *name, int access)
{
    long fd = SYSCALL(openat, sweep->folder, name, access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || (SYSCALL(read, fd, &header, sizeof header) == sizeof header &&
                   header.magic == RING_MAGIC && header.version <= RING_VERSION))
        return fd;
    SYSCALL(close, fd);
    return -EINVAL;
}

static uint64_t hash_of(const struct ring_process_key *process)
{
    return mix(mix((uint64_t)process->pid_namespace << 32 | (uint32_t)process->pid) +
               process->start_jiffies) |
           1;
}

/* The slot that has the process, or the empty one where it belongs. */
static uint64_t *slot_of(const struct sweep *sweep, const struct ring_process_key *process)
{
    uint64_t hash = hash_of(process);
    size_t slots = 2 * sweep->capacity;
    size_t index = (hash >> 1) % slots;
    while (sweep->removed[index] && sweep->removed[index] != hash)
        index = (index + 1) % slots;
    return &sweep->removed[index];
}

static void remember_removal(struct sweep *sweep)
{
    const struct ring_identity *identity = &header.identity;
    if (header.end == RING_EXITED && !header.children_started)
        return;
    *slot_of(sweep, &identity->process) = hash_of(&identity->process);
    uint64_t latest =
        header.end ? (uint64_t)ring_end_wall_ns(&header) + LONGEST_LOAD_NS : UINT64_MAX;
    if (latest > sweep->latest_child_wall_ns)
        sweep->latest_child_wall_ns = latest;
}

/* Returns whether the ring is gone, if only because another process was quicker. */
static bool remove_if_ended(struct sweep *sweep, const struct candidate *ring)
{
    char name[RING_NAME_SIZE];
    ring_name_write(&ring->name, name);
    /* The lock is tried only on a published ring, whose writer has no more need to take it. */
    long fd = open_ring(sweep, name, O_RDONLY);
    if (fd < 0)
        return fd == -ENOENT;
    int32_t writer_pid = 0;
    long error = ring_is_live((int)fd, &header, &procfs, &writer_pid)
                     ? -EBUSY
                     : SYSCALL(unlinkat, sweep->folder, name, 0);
    SYSCALL(close, fd);
    if (!error)
        remember_removal(sweep);
    return !error || error == -ENOENT;
}

static void remove_oldest(struct sweep *sweep)
{
    struct candidate *heap = sweep->rings;
    for (size_t at = sweep->count / 2; at-- > 0;)
        sift_down(heap, sweep->count, at);
    for (size_t left = sweep->count; left > 0 && sweep->bytes > settings.budget;) {
        if (remove_if_ended(sweep, &heap[0]))
            sweep->bytes -= heap[0].bytes;
        swap(&heap[0], &heap[--left]);
        sift_down(heap, left, 0);
    }
}

/* A parent's ring names its children, but a program's does not say that its parent had one. */
static void mark_if_bereaved(const struct sweep *sweep, const struct candidate *ring)
{
    char name[RING_NAME_SIZE];
    ring_name_write(&ring->name, name);
    long fd = open_ring(sweep, name, O_RDWR);
    if (fd < 0)
        return;
    if (*slot_of(sweep, &header.identity.parent) || *slot_of(sweep, &header.identity.process)) {
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, ring->modified};
        header.relative_removed = 1;
        SYSCALL(pwrite64, fd, &header.relative_removed, sizeof header.relative_removed,
                offsetof(struct ring_header, relative_removed));
        SYSCALL(utimensat, fd, NULL, times, 0);
    }
    SYSCALL(close, fd);
}

static void sweep_folder(int folder, size_t files)
{
    size_t size = files * (sizeof(struct candidate) + 2 * sizeof(uint64_t));
    long memory =
        SYSCALL(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (syscall_failed(memory))
        return;
    struct sweep sweep = {.folder = folder, .capacity = files, .rings = (void *)memory};
    sweep.removed = (uint64_t *)(sweep.rings + files);
    each_file_in(folder, list_ring, &sweep);
    if (sweep.bytes > settings.budget)
        remove_oldest(&sweep);
    for (size_t i = 0; i < sweep.count; i++)
        if (sweep.rings[i].name.wall_ns < sweep.latest_child_wall_ns)
            mark_if_bereaved(&sweep, &sweep.rings[i]);
    SYSCALL(munmap, memory, size);
}

void budget_enforce(void)
{
    /* A recorder removes each ring itself, once it has read it. */
    if (settings.has_recorder)
        return;
    long folder = SYSCALL(openat, AT_FDCWD, settings.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    struct sweep census = {.capacity = draw_most_files()};
    if (each_file_in((int)folder, count_file, &census) && census.count > 1)
        sweep_folder((int)folder, census.count);
    SYSCALL(close, folder);
}
