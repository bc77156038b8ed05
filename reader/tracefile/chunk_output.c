#include "reader/tracefile/chunk_output.h"

#include <errno.h>

#include "reader/base/descriptor.h"
#include "reader/tracefile/chunk_queue.h"

struct chunk_output {
    int fd;
    struct chunk_queue queue;
    uint32_t sequence;
    struct output_result result; /* the worker's, but for atomic reads of `error` */
};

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

struct chunk_output *chunk_output_open(int fd)
{
    struct chunk_output *output = g_new0(struct chunk_output, 1);
    output->fd = fd;
    chunk_queue_start(&output->queue, QUEUED_CHUNKS, write_chunks, output);
    return output;
}

struct chunk *chunk_output_take(struct chunk_output *output)
{
    return chunk_queue_take_empty(&output->queue);
}

void chunk_output_write(struct chunk_output *output, struct chunk *chunk)
{
    chunk->header.sequence = output->sequence++;
    g_async_queue_push(output->queue.full, chunk);
}

void chunk_output_discard(struct chunk_output *output, struct chunk *chunk)
{
    g_async_queue_push_front(output->queue.empty, chunk);
}

int chunk_output_error(struct chunk_output *output)
{
    return g_atomic_int_get(&output->result.error);
}

struct output_result chunk_output_close(struct chunk_output *output)
{
    chunk_queue_finish(&output->queue);
    struct output_result result = output->result;
    g_free(output);
    return result;
}
