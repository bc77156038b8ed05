#include "ringbuf/system/liveness.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/file.h>

#include "ringbuf/system/clock.h"
#include "ringbuf/system/syscall.h"

#define SECOND_NS INT64_C(1000000000)
/* An exec that fails says so within this. */
#define LONGEST_EXEC_NS SECOND_NS
#define LONGEST_HOOK_NS SECOND_NS
#define LONGEST_EXIT_NS (60 * SECOND_NS)

bool ring_is_locked(int fd)
{
    long error = SYSCALL(flock, fd, LOCK_SH | LOCK_NB);
    if (!error)
        SYSCALL(flock, fd, LOCK_UN);
    return error == -EWOULDBLOCK;
}

/* Wall time is the same in every namespace. */
static int64_t time_since(int64_t wall_ns)
{
    return (int64_t)(ring_clock_ns(CLOCK_REALTIME) - (uint64_t)wall_ns);
}

static bool ended_before(const struct ring_header *header, int64_t ago_ns)
{
    return header->end && time_since(ring_end_wall_ns(header)) > ago_ns;
}

/* Rings outlast a reboot, which starts the clock again. */
static bool started_in_the_future(const struct ring_header *header, const struct procfs *procfs)
{
    uint64_t now_ns = ring_clock_ns(CLOCK_MONOTONIC) - (uint64_t)procfs->offsets.monotonic_ns;
    uint64_t start_ns = header->identity.start_ns - (uint64_t)header->monotonic_offset_ns;
    /* Without /proc, a time namespace's offset is unknown. */
    return procfs->pid_namespace && header->identity.process.pid_namespace &&
           (int64_t)(start_ns - now_ns) > SECOND_NS;
}

static bool shows_its_end(const struct ring_header *header, const struct procfs *procfs)
{
    return header->death_mark == FUTEX_OWNER_DIED || ended_before(header, 0) ||
           started_in_the_future(header, procfs);
}

static bool still_runs_image(const struct procfs_process *writer, const struct ring_header *header)
{
    if (writer->has_ended || !procfs_started_as(writer, header))
        return false;
    /* Unlike the header, a moved stack also shows an exec that went past the hooks. */
    if (writer->stack_start && header->stack_start && writer->stack_start != header->stack_start)
        return false;
    return header->end != RING_EXECUTED || !ended_before(header, LONGEST_EXEC_NS);
}

enum ring_liveness ring_liveness(int fd, const struct ring_header *header, struct procfs *procfs,
                                 int32_t *writer_pid)
{
    /* Its process keeps it mapped for as long as a thread may be within a hook. */
    if (header->end == RING_DETACHED && ended_before(header, LONGEST_HOOK_NS))
        return RING_HAS_ENDED;
    if (!header->lock_is_lost)
        return ring_is_locked(fd) ? RING_IS_LIVE : RING_HAS_ENDED;
    /* This spares a search of /proc for each old ring of a container. */
    if (ended_before(header, LONGEST_EXIT_NS))
        return RING_HAS_ENDED;

    procfs_init(procfs);
    if (*writer_pid == 0)
        *writer_pid = procfs_find(procfs, header);
    if (*writer_pid == PROCFS_OUT_OF_SIGHT)
        return shows_its_end(header, procfs) ? RING_HAS_ENDED : RING_IS_UNDECIDED;
    struct procfs_process writer;
    bool runs = *writer_pid > 0 && procfs_read(procfs, *writer_pid, &writer) &&
                still_runs_image(&writer, header);
    return runs ? RING_IS_LIVE : RING_HAS_ENDED;
}
