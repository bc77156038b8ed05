#include "reader/tracefile/chunk_index.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/base/error.h"

static bool copy_part(int from, int to, struct byte_buffer *part, size_t size)
{
    part->at = part->start;
    buffer_reserve(part, size);
    ssize_t count = read_fully(from, part->start, size);
    if (count < 0)
        return false;
    part->at += count;
    return write_fully(to, part->start, (size_t)count);
}

/* Goes chunk by chunk, so that an endless stream of something else is not copied. */
static bool copy_chunks(int from, int to)
{
    struct byte_buffer part = {0};
    struct chunk_header header;
    bool copied;
    do {
        copied = copy_part(from, to, &part, CHUNK_HEADER_SIZE);
        if (!copied || buffer_size(&part) < CHUNK_HEADER_SIZE ||
            !chunk_header_load(&header, part.start) || header.size > MAX_CHUNK_BYTES)
            break;
        copied = copy_part(from, to, &part, header.size);
    } while (copied);
    buffer_clear(&part);
    return copied;
}

/* Symbols follow the events that need them, so a reader must be able to look ahead. */
static bool spool(struct chunk_index *index, const uint8_t *header, const char *name,
                  GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "libtrace-input-XXXXXX", NULL);
    int copy = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    bool copied = copy >= 0 && unlink(path) == 0 && write_fully(copy, header, FILE_HEADER_SIZE) &&
                  copy_chunks(index->fd, copy);
    if (!copied)
        fail(error, "cannot copy %s to a temporary file in %s: %s", name, g_get_tmp_dir(),
             g_strerror(errno));
    close(index->fd);
    index->fd = copy;
    return copied;
}

static bool check_header(struct chunk_index *index, const char *name, GError **error)
{
    uint8_t header[FILE_HEADER_SIZE];
    ssize_t size = read_fully(index->fd, header, sizeof header);
    if (size < 0)
        return fail_to(error, "read", name);
    if (!file_header_check(header, (size_t)size, name, error))
        return false;

    struct stat status;
    bool seekable = fstat(index->fd, &status) == 0 && S_ISREG(status.st_mode) &&
                    lseek(index->fd, 0, SEEK_CUR) == FILE_HEADER_SIZE;
    if (!seekable && !spool(index, header, name, error))
        return false;
    if (fstat(index->fd, &status) != 0)
        return fail_to(error, "read", name);
    index->size = (uint64_t)status.st_size;
    return true;
}

static const char *load_header(const struct chunk_index *index, uint64_t offset,
                               struct chunk_header *header)
{
    uint8_t bytes[CHUNK_HEADER_SIZE];
    ssize_t size = read_fully_at(index->fd, bytes, sizeof bytes, (off_t)offset);
    if (size < 0)
        return g_strerror(errno);
    if (size < CHUNK_HEADER_SIZE || !chunk_header_load(header, bytes))
        return "wrong checksum";
    return header->size > MAX_CHUNK_BYTES ? "a chunk is larger than the limit" : NULL;
}

static const char *check_order(const struct chunk_header *header, uint32_t sequence,
                               struct stream_position before)
{
    if (header->sequence != sequence)
        return "a chunk is out of order";
    uint64_t limit = header->kind == CHUNK_EVENTS ? MAX_CHUNK_EVENTS : 0;
    if (header->reached.events - before.events > limit)
        return "a chunk has more events than the limit";
    return NULL;
}

static void list_chunks(struct chunk_index *index)
{
    struct index_entry entry = {0};
    index->end_offset = FILE_HEADER_SIZE;
    while (entry.header.kind != CHUNK_END) {
        struct stream_position before = entry.header.reached;
        entry.offset = index->end_offset;
        index->cut = entry.offset + CHUNK_HEADER_SIZE > index->size;
        index->problem = load_header(index, entry.offset, &entry.header);
        if (!index->problem)
            index->problem = check_order(&entry.header, index->entries->len, before);
        if (index->problem)
            return;

        uint64_t end = entry.offset + CHUNK_HEADER_SIZE + entry.header.size;
        index->cut = end > index->size;
        if (index->cut) {
            index->problem = "the file stops within a chunk";
            return;
        }
        g_array_append_val(index->entries, entry);
        index->end_offset = end;
    }
    if (index->end_offset < index->size)
        index->problem = "other data follows the trace's end";
}

static void find_footer(struct chunk_index *index)
{
    struct chunk_header footer = {0};
    if (index->entries->len)
        footer = g_array_index(index->entries, struct index_entry, index->entries->len - 1).header;
    if (footer.kind != CHUNK_END && (index->size < FILE_HEADER_SIZE + CHUNK_HEADER_SIZE ||
                                     load_header(index, index->size - CHUNK_HEADER_SIZE, &footer)))
        return;
    index->has_footer = footer.kind == CHUNK_END;
    index->whole = footer.reached;
}

bool chunk_index_open(struct chunk_index *index, int fd, const char *name, GError **error)
{
    *index = (struct chunk_index){
        .fd = fd,
        .entries = g_array_new(false, false, sizeof(struct index_entry)),
    };
    if (!check_header(index, name, error)) {
        chunk_index_close(index);
        return false;
    }
    list_chunks(index);
    find_footer(index);
    return true;
}

void chunk_index_close(struct chunk_index *index)
{
    if (index->fd >= 0)
        close(index->fd);
    g_array_unref(index->entries);
}

static const char *read_payload(const struct chunk_index *index, const struct index_entry *entry,
                                struct byte_buffer *scratch)
{
    buffer_reserve(scratch, entry->header.size);
    ssize_t size = read_fully_at(index->fd, scratch->at, entry->header.size,
                                 (off_t)entry->offset + CHUNK_HEADER_SIZE);
    if (size != (ssize_t)entry->header.size)
        return size < 0 ? g_strerror(errno) : "the file shrank while it was read";
    bool is_right = checksum_of(scratch->at, entry->header.size) == entry->header.checksum;
    return is_right ? NULL : "wrong checksum";
}

const char *chunk_index_load(const struct chunk_index *index, const struct index_entry *entry,
                             struct chunk *chunk, ZSTD_DCtx *decompressor,
                             struct byte_buffer *scratch)
{
    chunk->header = entry->header;
    const char *problem = read_payload(index, entry, scratch);
    return problem ? problem : chunk_unpack(chunk, decompressor, scratch->at);
}

bool chunk_index_is_intact(const struct chunk_index *index)
{
    struct byte_buffer scratch = {0};
    const char *problem = index->problem;
    for (unsigned i = 0; !problem && i < index->entries->len; i++)
        problem =
            read_payload(index, &g_array_index(index->entries, struct index_entry, i), &scratch);
    buffer_clear(&scratch);
    return !problem;
}
