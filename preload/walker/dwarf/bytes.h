/* Bounds-checked reading of DWARF's number formats. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct byte_range {
    uintptr_t start, end;
};

/* Once a read has failed, `failed` stays set, nothing is left, and every read gives 0. */
struct byte_reader {
    uintptr_t at, end;
    bool failed;
};

/* How a pointer is stored: a format in the low half, and what it is relative to in the high half.
 */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_FROM_TABLE = 0x30,
};

static inline void bytes_fail(struct byte_reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
}

static inline bool bytes_left(const struct byte_reader *reader)
{
    return reader->at < reader->end;
}

/* A reader from `at` to the range's end; a failed one if `at` is outside the range. */
static inline struct byte_reader bytes_at(struct byte_range range, uintptr_t at)
{
    bool inside = at >= range.start && at <= range.end;
    return (struct byte_reader){inside ? at : range.end, range.end, !inside};
}

/* Moves past the next `size` bytes, and returns a reader of just those. */
struct byte_reader bytes_take(struct byte_reader *reader, uint64_t size);

/* Little-endian numbers of 1 to 8 bytes. */
uint64_t bytes_unsigned(struct byte_reader *reader, unsigned size);
int64_t bytes_signed(struct byte_reader *reader, unsigned size);

uint64_t bytes_uleb(struct byte_reader *reader);
int64_t bytes_sleb(struct byte_reader *reader);

/* Fails on a pointer that is indirect, or relative to anything but itself. */
uintptr_t bytes_pointer(struct byte_reader *reader, unsigned encoding);
