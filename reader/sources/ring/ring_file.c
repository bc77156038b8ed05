#include "reader/sources/ring/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/sources/shrink_guard.h"

enum { STAT_BLOCK_SIZE = 512 };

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
        file->live = pass > 0 && ring_is_live(file->fd);
        ssize_t size = pread(file->fd, &header, sizeof header, 0);
        if (size < 0)
            return fail(error, "cannot read %s: %s", file->path, g_strerror(errno));
        verdict = ring_judge_header(&header, (size_t)size);
    }
    if (unfinished)
        *unfinished = verdict == RING_UNFINISHED;
    if (!explain(verdict, file->path, &header, error))
        return false;

    int failure = ring_view_open(&file->view, file->fd, &header, file->live, writable);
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
        fail(error, "cannot open %s: %s", path, g_strerror(errno));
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
    ring_view_close(&file->view);
    g_free(file->path);
    g_aligned_free(file);
}

bool ring_file_check_live(struct ring_file *file)
{
    if (!file->live)
        return false;
    int fd = file->fd >= 0 ? file->fd : open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    file->live = fd >= 0 && ring_is_live(fd);
    if (fd >= 0 && fd != file->fd)
        close(fd);
    return file->live;
}

char *ring_file_text(const struct ring_file *file, uint64_t entry)
{
    size_t length;
    const char *bytes = ring_view_text(&file->view, entry, &length);
    return g_strndup(bytes ? bytes : "", length);
}
