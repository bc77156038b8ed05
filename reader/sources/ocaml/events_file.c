#include "reader/sources/ocaml/events_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/base/error.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/inspect/memory_map.h"
#include "reader/inspect/status.h"
#include "reader/sources/shrink_guard.h"

/* Keeps every product and sum of the header's numbers within 64 bits. */
#define LARGEST_EXTENT (UINT64_C(1) << 48)

enum { KNOWN_VERSION = 1, MOST_DOMAINS = 4096, WORD = 8, NAME_BYTES = 128, NAME_COUNT = 8192 };

static bool is_extent(uint64_t bytes)
{
    return bytes <= LARGEST_EXTENT && bytes % WORD == 0;
}

static uint64_t end_of_ring_headers(const struct events_header *header)
{
    return header->ring_headers_offset + header->domains * header->ring_header_bytes;
}

static uint64_t end_of_rings(const struct events_header *header)
{
    return header->rings_offset + header->domains * header->ring_bytes;
}

/* The format has no magic number, so this is also how a file is recognised. */
static bool is_consistent(const struct events_header *header)
{
    uint64_t words = header->ring_words;
    return header->domains >= 1 && header->domains <= MOST_DOMAINS && words &&
           (words & (words - 1)) == 0 && is_extent(header->ring_bytes) &&
           header->ring_bytes / WORD == words && is_extent(header->ring_header_bytes) &&
           header->ring_header_bytes >= sizeof(struct ring_ends) &&
           is_extent(header->ring_headers_offset) && is_extent(header->rings_offset) &&
           header->ring_headers_offset >= sizeof *header &&
           header->rings_offset >= end_of_ring_headers(header) && is_extent(header->names_offset) &&
           (!header->names_offset || header->names_offset >= end_of_rings(header));
}

static bool read_header(struct events_file *file, int fd, GError **error)
{
    struct events_header *header = &file->header;
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file, as an OCaml ring must be", file->path);
    if (pread(fd, header, sizeof *header, 0) != sizeof *header || !header->version)
        return fail(error, "%s has no header: it is empty, cut short, or not OCaml's", file->path);
    if (!is_consistent(header))
        return fail(error, "%s is not an OCaml .events file, or its header is damaged", file->path);
    if (header->version != KNOWN_VERSION)
        return fail(error, "%s is an OCaml .events file of version %" PRIu64 "; only %d is known",
                    file->path, header->version, KNOWN_VERSION);

    uint64_t whole = header->names_offset ? header->names_offset + (uint64_t)NAME_COUNT * NAME_BYTES
                                          : end_of_rings(header);
    file->size = MIN((uint64_t)status.st_size, whole);
    file->cut = file->size < whole;
    file->modified_wall_ns =
        (int64_t)((uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec);
    return file->size >= header->rings_offset ||
           fail(error, "%s is cut short before its first event", file->path);
}

static bool map_file(struct events_file *file, int fd, GError **error)
{
    void *bytes = mmap(NULL, file->size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return fail_to(error, "map", file->path);
    file->bytes = bytes;
    file->guard = shrink_guard_new(bytes, file->size);
    return events_file_ring_ends(file, 0)->tail ||
           fail(error, "%s is empty: its program has not written an event", file->path);
}

struct events_file *events_file_open(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        fail_to(error, "open", path);
        return NULL;
    }
    struct events_file *file = g_new0(struct events_file, 1);
    file->path = g_strdup(path);
    if (!read_header(file, fd, error) || !map_file(file, fd, error))
        g_clear_pointer(&file, events_file_close);
    close(fd);
    return file;
}

void events_file_close(struct events_file *file)
{
    shrink_guard_free(file->guard);
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    g_free(file->path);
    g_free(file);
}

bool is_events_file(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    if (g_str_has_suffix(path, EVENTS_SUFFIX))
        return true;
    struct events_header header;
    return read_file_start(path, &header, sizeof header) == sizeof header &&
           header.version == KNOWN_VERSION && is_consistent(&header);
}

int pid_in_events_name(const char *path)
{
    const char *name = path_last_component(path);
    char *rest;
    guint64 pid = g_ascii_strtoull(name, &rest, 10);
    return g_ascii_isdigit(*name) && pid <= INT32_MAX && g_str_equal(rest, EVENTS_SUFFIX) ? (int)pid
                                                                                          : 0;
}

char *events_file_of_process(int pid)
{
    g_autoptr(GArray) map = memory_map_list(pid, "maps");
    for (guint i = 0; map && i < map->len; i++) {
        const struct map_entry *entry = &g_array_index(map, struct map_entry, i);
        g_autofree char *path =
            entry->is_shared && entry->is_writable ? map_entry_path(entry) : NULL;
        if (path && entry->is_deleted && g_str_has_suffix(path, EVENTS_SUFFIX))
            return map_entry_link(entry, proc_live_thread(pid));
        if (path && pid_in_events_name(path))
            return proc_path_inside(pid, path);
    }
    return NULL;
}

const struct ring_ends *events_file_ring_ends(const struct events_file *file, unsigned domain)
{
    const struct events_header *header = &file->header;
    return (const void *)(file->bytes + header->ring_headers_offset +
                          domain * header->ring_header_bytes);
}

const uint64_t *events_file_ring(const struct events_file *file, unsigned domain, uint64_t *present)
{
    uint64_t offset = MIN(file->header.rings_offset + domain * file->header.ring_bytes, file->size);
    *present = MIN(file->header.ring_words, (file->size - offset) / WORD);
    return (const void *)(file->bytes + offset);
}

char *events_file_user_name(const struct events_file *file, unsigned id)
{
    uint64_t offset = file->header.names_offset + (uint64_t)id * NAME_BYTES;
    if (!file->header.names_offset || offset + NAME_BYTES > file->size || !file->bytes[offset])
        return NULL;
    return g_strndup((const char *)file->bytes + offset, NAME_BYTES - 1);
}
