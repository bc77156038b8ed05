#include "ringbuf/system/liveness.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "ringbuf/system/clock.h"
#include "ringbuf/system/syscall.h"

#define SECOND_NS INT64_C(1000000000)
/* An exec that fails says so within this. */
#define LONGEST_EXEC_NS SECOND_NS
#define LONGEST_HOOK_NS SECOND_NS
/* How long a writer that cannot be looked at is believed to outlast its last sign of life. A mapped
 * file's time moves only after a writeback, which Linux makes every 30 s. */
#define LONGEST_SILENCE_NS (60 * SECOND_NS)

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

static bool was_written_lately(int fd)
{
    struct stat status;
    return SYSCALL(newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 &&
           time_since((int64_t)((uint64_t)status.st_mtime * SECOND_NS)) < LONGEST_SILENCE_NS;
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

bool ring_is_live(int fd, const struct ring_header *header, struct procfs *procfs,
                  int32_t *writer_pid)
{
    /* Its process keeps it mapped for as long as a thread may be within a hook. */
    if (header->end == RING_DETACHED && ended_before(header, LONGEST_HOOK_NS))
        return false;
    if (!header->lock_is_lost)
        return ring_is_locked(fd);
    /* This spares a search of /proc for each old ring of a container. */
    if (ended_before(header, LONGEST_SILENCE_NS))
        return false;

    procfs_init(procfs);
    if (*writer_pid == 0)
        *writer_pid = procfs_find(procfs, header);
    if (*writer_pid == PROCFS_OUT_OF_SIGHT)
        return !ended_before(header, 0) && was_written_lately(fd);
    struct procfs_process writer;
    return *writer_pid > 0 && procfs_read(procfs, *writer_pid, &writer) &&
           still_runs_image(&writer, header);
}
