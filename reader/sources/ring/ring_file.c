#include "reader/sources/ring/ring_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/sources/shrink_guard.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/liveness.h"

enum { STAT_BLOCK_SIZE = 512 };
/* How long a writer that cannot be looked at is waited for after its last sign of life. A mapped
 * file's time moves only after a writeback, which Linux makes every 30 s. */
enum { LONGEST_SILENCE_SECONDS = 60 };

bool ring_file_has_shrunk(const struct ring_file *file)
{
    return shrink_guard_has_fired(file->guards[0]) || shrink_guard_has_fired(file->guards[1]);
}

static bool explain(enum ring_verdict verdict, const char *path, const struct ring_header *header,
                    GError **error)
{
    switch (verdict) {
    case RING_VALID:
        return true;
    case RING_UNFINISHED:
        return fail(error, "%s is empty, or its program ended before it had written a header",
                    path);
    case RING_NEWER:
        return fail(error,
                    "%s is a ring of format version %u, and this tracereader knows up to %d: "
                    "use a newer one",
                    path, header->version, RING_VERSION);
    case RING_DAMAGED:
        return fail(error, "%s is a ring whose header is damaged or cut short", path);
    default:
        return fail(error, "%s is not a libtrace ring or .trace file", path);
    }
}

static bool was_written_lately(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_mtime > time(NULL) - LONGEST_SILENCE_SECONDS;
}

static bool has_writer(struct ring_file *file, int fd, const struct ring_header *header)
{
    struct procfs procfs;
    enum ring_liveness liveness = ring_liveness(fd, header, &procfs, &file->writer_pid);
    file->is_undecided = liveness == RING_IS_UNDECIDED;
    return liveness == RING_IS_LIVE || (file->is_undecided && was_written_lately(fd));
}

static int64_t own_monotonic_offset(void)
{
    static gsize is_known;
    static struct procfs procfs;
    if (g_once_init_enter(&is_known)) {
        procfs_init(&procfs);
        g_once_init_leave(&is_known, true);
    }
    return procfs.offsets.monotonic_ns;
}

static bool map_file(struct ring_file *file, bool writable, bool *unfinished, GError **error)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file, as a ring must be", file->path);
    file->size = (uint64_t)status.st_size;
    file->bytes_on_disk = (uint64_t)status.st_blocks * STAT_BLOCK_SIZE;

    struct ring_header header;
    enum ring_verdict verdict = RING_VALID;
    /* The lock is tried only once the writer has it, and the header that counts is read after. */
    for (int pass = 0; pass < 2 && verdict == RING_VALID; pass++) {
        file->live = pass > 0 && has_writer(file, file->fd, &header);
        ssize_t size = pread(file->fd, &header, sizeof header, 0);
        if (size < 0)
            return fail_to(error, "read", file->path);
        verdict = ring_judge_header(&header, (size_t)size);
    }
    if (unfinished)
        *unfinished = verdict == RING_UNFINISHED;
    if (!explain(verdict, file->path, &header, error))
        return false;

    int failure = ring_view_open(&file->view, file->fd, &header, file->live, writable);
    /* A writer that could not tell its namespaces is taken to share the reader's. */
    if (header.version > 1 && header.identity.process.pid_namespace)
        file->view.clock_shift_ns =
            (int64_t)((uint64_t)own_monotonic_offset() - (uint64_t)header.monotonic_offset_ns);
    file->guards[0] = shrink_guard_new(file->view.front.start, file->view.front.size);
    file->guards[1] = shrink_guard_new(file->view.further.start, file->view.further.size);
    return !failure || fail(error, "cannot map %s: %s", file->path, g_strerror(-failure));
}

static bool descriptors_are_scarce(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd > limit.rlim_cur / 2;
}

struct ring_file *ring_file_open(const char *path, bool writable, bool *unfinished, GError **error)
{
    if (unfinished)
        *unfinished = false;
    int fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        fail_to(error, "open", path);
        return NULL;
    }
    struct ring_file *file = g_aligned_alloc0(1, sizeof *file, _Alignof(struct ring_file));
    file->path = g_strdup(path);
    file->fd = fd;
    if (!map_file(file, writable, unfinished, error)) {
        ring_file_close(file);
        return NULL;
    }
    if (!file->live || descriptors_are_scarce(fd)) {
        close(fd);
        file->fd = -1;
    }
    return file;
}

void ring_file_close(struct ring_file *file)
{
    if (!file)
        return;
    if (file->fd >= 0)
        close(file->fd);
    shrink_guard_free(file->guards[0]);
    shrink_guard_free(file->guards[1]);
    shrink_guard_free(file->guards[2]);
    if (file->writable_header)
        munmap(file->writable_header, RING_HEADER_SIZE);
    ring_view_close(&file->view);
    g_free(file->path);
    g_aligned_free(file);
}

bool ring_file_has_writer(struct ring_file *file)
{
    if (!file->live)
        return false;
    int fd = file->fd >= 0 ? file->fd : open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_live = fd >= 0 && has_writer(file, fd, file->view.header);
    if (fd >= 0 && fd != file->fd)
        close(fd);
    return is_live;
}

_Atomic uint32_t *ring_file_copy_mark(struct ring_file *file)
{
    int fd = file->writable_header ? -1 : open(file->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        void *header = mmap(NULL, RING_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
        if (header == MAP_FAILED)
            return NULL;
        file->writable_header = header;
        file->guards[2] = shrink_guard_new(header, RING_HEADER_SIZE);
    }
    /* Another file may have taken the name. */
    return file->writable_header &&
                   file->writable_header->identity.id == file->view.checked.identity.id
               ? &file->writable_header->copy_mark
               : NULL;
}

int32_t ring_file_writer_pid(struct ring_file *file)
{
    if (file->writer_pid == 0) {
        struct procfs procfs;
        procfs_init(&procfs);
        file->writer_pid = procfs_find(&procfs, &file->view.checked);
    }
    return file->writer_pid;
}

struct ring_identity ring_file_identity(const struct ring_file *file)
{
    struct ring_identity identity = file->view.checked.identity;
    identity.start_ns = ring_view_time(&file->view, identity.start_ns);
    return identity;
}

uint64_t ring_file_writer_now(const struct ring_file *file)
{
    return ring_clock_ns(CLOCK_MONOTONIC) - (uint64_t)file->view.clock_shift_ns;
}

void ring_file_beat(const struct ring_file *file)
{
    file->view.header->recorder_heartbeat = ring_file_writer_now(file);
}

enum process_end process_end_in_header(const struct ring_header *header)
{
    uint32_t end = header->end;
    if (end == RING_DETACHED)
        return END_DETACHED;
    return end == RING_EXITED ? END_EXIT : end == RING_EXECUTED ? END_EXEC : END_UNKNOWN;
}

char *ring_file_text(const struct ring_file *file, uint64_t entry)
{
    size_t length;
    const char *bytes = ring_view_text(&file->view, entry, &length);
    return g_strndup(bytes ? bytes : "", length);
}
