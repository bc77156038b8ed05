/* One message of an OCaml ring: a header word, a time on CLOCK_MONOTONIC, and a payload. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MESSAGE_HEAD_WORDS = 2, HISTOGRAM_BUCKETS = 20 };

/* The header's type, with its bit for a user's message on top. */
enum message_type {
    MESSAGE_PADDING,
    MESSAGE_LIFECYCLE,
    MESSAGE_PHASE_BEGIN,
    MESSAGE_PHASE_END,
    MESSAGE_COUNTER,
    MESSAGE_HISTOGRAM,
    MESSAGE_GAP = 15, /* ours, never taken from a file; the payload is the words that are missing */
    MESSAGE_USER_UNIT = 16,
    MESSAGE_USER_INT,
    MESSAGE_USER_BEGIN,
    MESSAGE_USER_END,
    MESSAGE_USER_BYTES,
};

enum lifecycle_code { LIFECYCLE_START = 0, LIFECYCLE_STOP = 1, LIFECYCLE_RESUME = 3 };

struct message {
    uint64_t header, time_ns;
    uint64_t payload[];
};

static inline unsigned header_length(uint64_t header)
{
    return (unsigned)(header >> 54);
}

static inline enum message_type header_type(uint64_t header)
{
    return (enum message_type)(header >> 49 & 31);
}

static inline unsigned header_id(uint64_t header)
{
    return header >> 36 & 8191;
}

static inline uint64_t header_of(enum message_type type, unsigned length)
{
    return (uint64_t)length << 54 | (uint64_t)type << 49;
}

static inline bool message_is_phase(const struct message *message)
{
    enum message_type type = header_type(message->header);
    return type == MESSAGE_PHASE_BEGIN || type == MESSAGE_PHASE_END;
}

/* For MESSAGE_USER_BYTES. Its last byte counts the unused ones before it; -1 if that cannot be. */
static inline int message_byte_count(const struct message *message)
{
    int room = (int)(header_length(message->header) - MESSAGE_HEAD_WORDS) * 8;
    int unused = ((const uint8_t *)message->payload)[room - 1];
    return unused < 8 ? room - 1 - unused : -1;
}
