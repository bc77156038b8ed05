/* libFuzzer target for the .trace reader. A changed byte would seldom get past a checksum, or
 * through the compressor, so the mutator opens a chunk, changes it, and packs it again. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/tracefile/chunk.h"
#include "reader/tracefile/trace_reader.h"
#include "tests/fuzz/source_check.h"

enum { GROWTH = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    require(write_fully(fd, data, size) && lseek(fd, 0, SEEK_SET) == 0);
    struct trace *trace = trace_new();
    g_autoptr(GError) error = NULL;
    struct source *source = trace_reader_open(trace, fd, "input", &error);
    require(!source != !error);
    if (source) {
        read_and_check(source, NULL, NULL);
        source->operations->close(source);
    }
    trace_free(trace);
    return 0;
}

/* The offset of one of the whole chunks, or 0. */
static size_t pick_chunk(const uint8_t *data, size_t size, GRand *random)
{
    size_t picked = 0;
    int seen = 0;
    struct chunk_header header;
    for (size_t at = FILE_HEADER_SIZE;
         at + CHUNK_HEADER_SIZE <= size && chunk_header_load(&header, data + at) &&
         header.size <= size - at - CHUNK_HEADER_SIZE;
         at += CHUNK_HEADER_SIZE + header.size)
        if (g_rand_int_range(random, 0, ++seen) == 0)
            picked = at;
    return picked;
}

static void mutate_section(struct chunk *chunk, GRand *random)
{
    struct byte_buffer *section;
    do
        section = &chunk->sections[g_rand_int_range(random, SECTION_RECORDS, SECTION_COUNT)];
    while (!buffer_size(section) && g_rand_int_range(random, 0, 64));
    size_t size = buffer_size(section);
    buffer_reserve(section, GROWTH);
    section->at = section->start + LLVMFuzzerMutate(section->start, size, size + GROWTH);
}

/* Appends the chunk with one of its sections changed; false if it cannot be opened. */
static bool repack(struct chunk_header header, const uint8_t *payload, GRand *random,
                   struct byte_buffer *output)
{
    static ZSTD_CCtx *compressor;
    static ZSTD_DCtx *decompressor;
    if (!compressor) {
        compressor = ZSTD_createCCtx();
        decompressor = ZSTD_createDCtx();
    }
    struct chunk chunk = {.header = header};
    bool opened = !chunk_unpack(&chunk, decompressor, payload);
    if (opened) {
        mutate_section(&chunk, random);
        chunk_pack(&chunk, compressor, output);
    }
    chunk_clear(&chunk);
    return opened;
}

/* Changes a chunk as it is stored, and makes its checksums right again. */
static void mutate_in_place(uint8_t *start, struct chunk_header header, GRand *random)
{
    uint8_t *payload = start + CHUNK_HEADER_SIZE;
    if (header.size && g_rand_boolean(random)) {
        LLVMFuzzerMutate(payload, header.size, header.size);
        header.checksum = checksum_of(payload, header.size);
    } else {
        LLVMFuzzerMutate((uint8_t *)&header, sizeof header, sizeof header);
    }
    chunk_header_store(&header, start);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    size_t at = pick_chunk(data, size, random);
    int choice = g_rand_int_range(random, 0, 16);
    if (!at || choice == 0)
        return LLVMFuzzerMutate(data, size, max_size);

    struct chunk_header header;
    chunk_header_load(&header, data + at);
    size_t end = at + CHUNK_HEADER_SIZE + header.size;
    struct byte_buffer tail = {0};
    if (choice > 2 && repack(header, data + at + CHUNK_HEADER_SIZE, random, &tail)) {
        buffer_add_bytes(&tail, data + end, size - end);
        size = MIN(at + buffer_size(&tail), MAX(max_size, at));
        memcpy(data + at, tail.start, size - at);
    } else {
        mutate_in_place(data + at, header, random);
    }
    buffer_clear(&tail);
    return size;
}
