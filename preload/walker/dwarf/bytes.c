#include "preload/walker/dwarf/bytes.h"

struct byte_reader bytes_take(struct byte_reader *reader, uint64_t size)
{
    if (size > reader->end - reader->at) {
        bytes_fail(reader);
        return *reader;
    }
    reader->at += size;
    return (struct byte_reader){reader->at - size, reader->at, reader->failed};
}

uint64_t bytes_unsigned(struct byte_reader *reader, unsigned size)
{
    if (size > reader->end - reader->at) {
        bytes_fail(reader);
        return 0;
    }
    const uint8_t *bytes = (const uint8_t *)reader->at;
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    reader->at += size;
    return value;
}

static int64_t extend_sign(uint64_t value, unsigned bits)
{
    if (bits == 0 || bits >= 64)
        return (int64_t)value;
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (int64_t)((value ^ sign) - sign);
}

int64_t bytes_signed(struct byte_reader *reader, unsigned size)
{
    return extend_sign(bytes_unsigned(reader, size), 8 * size);
}

static uint64_t read_leb(struct byte_reader *reader, unsigned *bits)
{
    uint64_t value = 0;
    for (*bits = 0; *bits < 64;) {
        uint64_t byte = bytes_unsigned(reader, 1);
        value |= (byte & 0x7f) << *bits;
        *bits += 7;
        if (!(byte & 0x80))
            return value;
    }
    bytes_fail(reader);
    return 0;
}

uint64_t bytes_uleb(struct byte_reader *reader)
{
    unsigned bits;
    return read_leb(reader, &bits);
}

int64_t bytes_sleb(struct byte_reader *reader)
{
    unsigned bits;
    uint64_t value = read_leb(reader, &bits);
    return extend_sign(value, bits);
}

static uint64_t read_in_format(struct byte_reader *reader, unsigned format)
{
    switch (format) {
    case POINTER_ULEB:
        return bytes_uleb(reader);
    case POINTER_SLEB:
        return (uint64_t)bytes_sleb(reader);
    case POINTER_U16:
        return bytes_unsigned(reader, 2);
    case POINTER_S16:
        return (uint64_t)bytes_signed(reader, 2);
    case POINTER_U32:
        return bytes_unsigned(reader, 4);
    case POINTER_S32:
        return (uint64_t)bytes_signed(reader, 4);
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return bytes_unsigned(reader, 8);
    default:
        bytes_fail(reader);
        return 0;
    }
}

uintptr_t bytes_pointer(struct byte_reader *reader, unsigned encoding)
{
    uintptr_t itself = reader->at;
    unsigned format = encoding & POINTER_FORMAT_MASK;
    uintptr_t value = read_in_format(reader, format);
    if (encoding == (format | POINTER_FROM_ITSELF))
        return itself + value;
    if (encoding != format)
        bytes_fail(reader);
    return value;
}
