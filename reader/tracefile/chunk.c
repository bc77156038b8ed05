#include "reader/tracefile/chunk.h"

#include <string.h>
#include <zlib.h>

#include "reader/base/error.h"

enum { CHECKSUM_SIZE = 4, VERSION_SIZE = 4 };

static uint8_t *store(uint8_t *at, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        *at++ = (uint8_t)(value >> 8 * i);
    return at;
}

static uint64_t load(const uint8_t **at, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)(*at)[i] << 8 * i;
    *at += size;
    return value;
}

uint32_t checksum_of(const uint8_t *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

/* Both kinds of header end with the checksum of what comes before it. */
static void seal(uint8_t *header, size_t size)
{
    store(header + size - CHECKSUM_SIZE, checksum_of(header, size - CHECKSUM_SIZE), CHECKSUM_SIZE);
}

static bool is_sealed(const uint8_t *header, size_t size)
{
    const uint8_t *at = header + size - CHECKSUM_SIZE;
    return load(&at, CHECKSUM_SIZE) == checksum_of(header, size - CHECKSUM_SIZE);
}

void file_header_store(uint8_t bytes[FILE_HEADER_SIZE])
{
    static const char magic[] = TRACE_FILE_MAGIC;
    _Static_assert(sizeof magic == MAGIC_SIZE + 1, "the magic is stored without its NUL");
    memcpy(bytes, magic, MAGIC_SIZE);
    store(bytes + MAGIC_SIZE, TRACE_FILE_VERSION, VERSION_SIZE);
    seal(bytes, FILE_HEADER_SIZE);
}

bool file_header_check(const uint8_t *bytes, size_t size, const char *name, GError **error)
{
    if (!size)
        return fail(error, "%s is empty", name);
    if (memcmp(bytes, TRACE_FILE_MAGIC, MIN(size, MAGIC_SIZE)) != 0)
        return fail(error, "%s is not a .trace file", name);
    if (size < FILE_HEADER_SIZE)
        return fail(error, "%s is cut short within its header, and holds no events", name);
    if (!is_sealed(bytes, FILE_HEADER_SIZE))
        return fail(error, "%s has a damaged header", name);

    const uint8_t *at = bytes + MAGIC_SIZE;
    unsigned version = (unsigned)load(&at, VERSION_SIZE);
    if (version == 0)
        return fail(error, "%s has a damaged header", name);
    if (version > TRACE_FILE_VERSION)
        return fail(error,
                    "%s has format version %u and needs a newer tracereader; this one reads "
                    "versions up to %d",
                    name, version, TRACE_FILE_VERSION);
    return true;
}

void chunk_header_store(const struct chunk_header *header, uint8_t bytes[CHUNK_HEADER_SIZE])
{
    uint8_t *at = store(bytes, header->kind, 2);
    at = store(at, header->flags, 2);
    at = store(at, header->sequence, 4);
    at = store(at, header->size, 4);
    at = store(at, header->checksum, 4);
    at = store(at, header->reached.events, 8);
    store(at, header->reached.time_ns, 8);
    seal(bytes, CHUNK_HEADER_SIZE);
}

bool chunk_header_load(struct chunk_header *header, const uint8_t bytes[CHUNK_HEADER_SIZE])
{
    const uint8_t *at = bytes;
    header->kind = (uint16_t)load(&at, 2);
    header->flags = (uint16_t)load(&at, 2);
    header->sequence = (uint32_t)load(&at, 4);
    header->size = (uint32_t)load(&at, 4);
    header->checksum = (uint32_t)load(&at, 4);
    header->reached.events = load(&at, 8);
    header->reached.time_ns = load(&at, 8);
    return is_sealed(bytes, CHUNK_HEADER_SIZE);
}

void chunk_reset(struct chunk *chunk)
{
    chunk->header = (struct chunk_header){0};
    for (unsigned i = 0; i < SECTION_COUNT; i++)
        chunk->sections[i].at = chunk->sections[i].start;
}

void chunk_clear(struct chunk *chunk)
{
    for (unsigned i = 0; i < SECTION_COUNT; i++)
        buffer_clear(&chunk->sections[i]);
}

size_t chunk_size(const struct chunk *chunk)
{
    size_t size = 0;
    for (unsigned i = 0; i < SECTION_COUNT; i++)
        size += buffer_size(&chunk->sections[i]);
    return size;
}

static void choose_compression(ZSTD_CCtx *compressor, enum section section)
{
    /* Times are noise around a typical value: a chance match costs more than its bytes do. */
    bool is_noise =
        (section >= SECTION_LONG_TIMES && section <= SECTION_TIMES) || section == SECTION_DURATIONS;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, is_noise ? 1 : 3);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, is_noise ? 7 : 0);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, is_noise ? 6 : 0);
}

static void add_section_header(struct byte_buffer *output, enum section section, size_t size,
                               size_t stored_size)
{
    buffer_add_number(output, section);
    buffer_add_number(output, size);
    buffer_add_number(output, stored_size);
}

static void pack_section(enum section section, const struct byte_buffer *content,
                         ZSTD_CCtx *compressor, struct byte_buffer *output)
{
    size_t size = buffer_size(content);
    g_autofree uint8_t *packed = g_malloc(size);
    choose_compression(compressor, section);
    size_t packed_size = ZSTD_compress2(compressor, packed, size - 1, content->start, size);
    bool shrank = !ZSTD_isError(packed_size);
    if (!shrank)
        ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);

    size_t stored_size = shrank ? packed_size : size;
    add_section_header(output, section, size, stored_size);
    buffer_add_bytes(output, shrank ? packed : content->start, stored_size);
}

static void add_padding(struct byte_buffer *output, size_t size)
{
    add_section_header(output, SECTION_PADDING, size, size);
    buffer_reserve(output, size);
    memset(output->at, 0, size);
    output->at += size;
}

void chunk_pack(struct chunk *chunk, ZSTD_CCtx *compressor, struct byte_buffer *output)
{
    buffer_reserve(output, CHUNK_HEADER_SIZE);
    output->at += CHUNK_HEADER_SIZE;
    size_t payload = buffer_size(output);
    for (unsigned i = 0; i < SECTION_COUNT; i++)
        if (buffer_size(&chunk->sections[i]))
            pack_section(i, &chunk->sections[i], compressor, output);

    size_t size = buffer_size(output) - payload;
    if (!chunk_kind_has_events(chunk->header.kind) &&
        chunk_size(chunk) > size * MAX_TABLE_EXPANSION)
        add_padding(output, chunk_size(chunk) / MAX_TABLE_EXPANSION + 1 - size);

    chunk->header.size = (uint32_t)(buffer_size(output) - payload);
    chunk->header.checksum = checksum_of(output->start + payload, chunk->header.size);
    chunk_header_store(&chunk->header, output->start + payload - CHUNK_HEADER_SIZE);
}

static bool unpack_section(struct byte_buffer *content, size_t size, struct byte_cursor stored,
                           ZSTD_DCtx *decompressor)
{
    if (cursor_left(&stored) == size) {
        buffer_add_bytes(content, stored.at, size);
        return true;
    }
    buffer_reserve(content, size);
    if (ZSTD_decompressDCtx(decompressor, content->at, size, stored.at, cursor_left(&stored)) !=
        size)
        return false;
    content->at += size;
    return true;
}

const char *chunk_unpack(struct chunk *chunk, ZSTD_DCtx *decompressor, const uint8_t *payload)
{
    const struct chunk_header *header = &chunk->header;
    uint64_t room = MAX_CHUNK_BYTES;
    if (!chunk_kind_has_events(header->kind))
        room = MIN(room, (uint64_t)header->size * MAX_TABLE_EXPANSION);

    bool overrun = false;
    struct byte_cursor cursor = {payload, payload + header->size, &overrun};
    while (cursor_left(&cursor)) {
        uint64_t section = take_number(&cursor);
        uint64_t size = take_number(&cursor);
        struct byte_cursor stored = take_bytes(&cursor, take_number(&cursor));
        if (overrun)
            return "a section is longer than its chunk";
        if (section == SECTION_PADDING || section >= SECTION_COUNT)
            continue;
        if (size > room)
            return "a chunk decompresses to more than the limit";
        room -= size;
        if (!unpack_section(&chunk->sections[section], size, stored, decompressor))
            return "a section does not decompress";
    }
    return NULL;
}
