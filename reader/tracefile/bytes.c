#include "reader/tracefile/bytes.h"

#include <string.h>

enum { FIRST_CAPACITY = 256 };

void buffer_clear(struct byte_buffer *buffer)
{
    g_free(buffer->start);
    *buffer = (struct byte_buffer){0};
}

void buffer_reserve(struct byte_buffer *buffer, size_t size)
{
    if (buffer->start && size <= (size_t)(buffer->end - buffer->at))
        return;
    size_t used = buffer_size(buffer);
    size_t capacity = MAX(used * 2 + size, FIRST_CAPACITY);
    buffer->start = g_realloc(buffer->start, capacity);
    buffer->at = buffer->start + used;
    buffer->end = buffer->start + capacity;
}

void buffer_add_bytes(struct byte_buffer *buffer, const void *bytes, size_t size)
{
    if (!size)
        return;
    buffer_reserve(buffer, size);
    memcpy(buffer->at, bytes, size);
    buffer->at += size;
}

void buffer_add_number(struct byte_buffer *buffer, uint64_t number)
{
    buffer_reserve(buffer, NUMBER_MAX_BYTES);
    put_number(buffer, number);
}

struct byte_cursor take_bytes(struct byte_cursor *cursor, uint64_t size)
{
    struct byte_cursor part = {cursor->at, cursor->at, cursor->overrun};
    if (size > cursor_left(cursor))
        *cursor->overrun = true;
    else if (size)
        part.end = cursor->at += size;
    return part;
}
