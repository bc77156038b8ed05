/* Variable-length numbers and texts, written to a growing buffer and read with bounds checks. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { NUMBER_MAX_BYTES = 10 };

/* All zero is an empty buffer. */
struct byte_buffer {
    uint8_t *start, *at, *end;
};

/* Reading past the end gives zeros and sets `*overrun`, which several cursors may share. */
struct byte_cursor {
    const uint8_t *at, *end;
    bool *overrun;
};

void buffer_clear(struct byte_buffer *buffer);

/* Makes room for `size` more bytes. */
void buffer_reserve(struct byte_buffer *buffer, size_t size);

void buffer_add_bytes(struct byte_buffer *buffer, const void *bytes, size_t size);
void buffer_add_number(struct byte_buffer *buffer, uint64_t number);

static inline size_t buffer_size(const struct byte_buffer *buffer)
{
    return (size_t)(buffer->at - buffer->start);
}

/* The put functions need room that was reserved. */
static inline void put_byte(struct byte_buffer *buffer, unsigned byte)
{
    *buffer->at++ = (uint8_t)byte;
}

static inline void put_pair(struct byte_buffer *buffer, uint16_t pair)
{
    uint8_t *at = buffer->at;
    at[0] = (uint8_t)pair;
    at[1] = (uint8_t)(pair >> 8);
    buffer->at = at + 2;
}

static inline void put_number(struct byte_buffer *buffer, uint64_t number)
{
    uint8_t *at = buffer->at;
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    buffer->at = at;
}

static inline struct byte_cursor cursor_over(const struct byte_buffer *buffer, bool *overrun)
{
    return (struct byte_cursor){buffer->start, buffer->at, overrun};
}

static inline size_t cursor_left(const struct byte_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline unsigned take_byte(struct byte_cursor *cursor)
{
    if (G_LIKELY(cursor->at != cursor->end))
        return *cursor->at++;
    *cursor->overrun = true;
    return 0;
}

static inline uint16_t take_pair(struct byte_cursor *cursor)
{
    if (G_UNLIKELY(cursor_left(cursor) < 2)) {
        *cursor->overrun = true;
        return 0;
    }
    const uint8_t *at = cursor->at;
    cursor->at = at + 2;
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint64_t take_number(struct byte_cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_byte(cursor);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    *cursor->overrun = true;
    return 0;
}

/* The next `size` bytes, as a cursor of their own. It is empty after an overrun. */
struct byte_cursor take_bytes(struct byte_cursor *cursor, uint64_t size);

/* Maps differences near zero, of either sign, to small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}
