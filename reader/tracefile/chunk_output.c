#include "reader/tracefile/chunk_output.h"

#include <errno.h>

#include "reader/base/descriptor.h"

static bool write_bytes(struct chunk_output *output, const uint8_t *bytes, size_t size)
{
    if (!write_fully(output->fd, bytes, size)) {
        g_atomic_int_set(&output->result.error, errno);
        return false;
    }
    output->result.bytes += size;
    return true;
}

static void *write_chunks(void *argument)
{
    struct chunk_output *output = argument;
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    struct byte_buffer packed = {0};
    uint8_t header[FILE_HEADER_SIZE];
    file_header_store(header);
    bool writable = write_bytes(output, header, sizeof header);

    for (bool ended = false; !ended;) {
        struct chunk *chunk = g_async_queue_pop(output->queue.full);
        if (writable) {
            packed.at = packed.start;
            chunk_pack(chunk, compressor, &packed);
            writable = write_bytes(output, packed.start, buffer_size(&packed));
        }
        if (writable)
            output->result.reached = chunk->header.reached;
        ended = chunk->header.kind == CHUNK_END;
        g_async_queue_push(output->queue.empty, chunk);
    }
    buffer_clear(&packed);
    ZSTD_freeCCtx(compressor);
    return NULL;
}

void chunk_output_start(struct chunk_output *output, int fd)
{
    output->fd = fd;
    chunk_queue_start(&output->queue, QUEUED_CHUNKS, write_chunks, output);
}
