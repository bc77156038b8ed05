/* Checksums of what seldom or never changes, and the sum of a lane's events. Each notices any one
 * flipped bit, and most other damage. A checksum of 0 is none, as in version 1. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "ringbuf/format/layout.h"
#include "ringbuf/format/records.h"

/* The moduli are odd, so no power of two is a multiple of them. */
enum { RING_ENTRY_MODULUS = 251, RING_BLOCK_MODULUS = 1048573, RING_CHECKED_LENGTH_SHIFT = 20 };

static inline uint32_t ring_sum_of_bytes(const void *start, size_t size)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += ((const uint8_t *)start)[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
    return sum;
}

/* For a table entry that is filled in, but for its `checksum`. */
static inline uint8_t ring_entry_checksum(const void *entry, size_t size)
{
    return (uint8_t)(1 + ring_sum_of_bytes(entry, size) % RING_ENTRY_MODULUS);
}

/* `checksum` is the entry's own, and so among its bytes. */
static inline bool ring_entry_is_intact(const void *entry, size_t size, uint8_t checksum)
{
    return !checksum ||
           checksum == 1 + (ring_sum_of_bytes(entry, size) - checksum) % RING_ENTRY_MODULUS;
}

/* Of the process's description and its settings. */
static inline uint32_t ring_header_checksum(const struct ring_header *header)
{
    size_t start = offsetof(struct ring_header, identity);
    size_t end = offsetof(struct ring_header, obstacle);
    return 1 + ring_sum_of_bytes((const uint8_t *)header + start, end - start) +
           header->sample_bytes;
}

/* Of how the process ended, and its peak RSS. */
static inline uint32_t ring_outcome_checksum(const struct ring_header *header)
{
    uint64_t sum =
        header->end + (uint32_t)header->exit_status + header->end_ns + header->peak_rss_bytes;
    return 1 + (uint32_t)(sum % RING_BLOCK_MODULUS);
}

/* Stores one of those fields. A process that is killed in between leaves no checksum. */
#define RING_SET_OUTCOME(header, field, value)                      \
    do {                                                            \
        (header)->outcome_checksum = 0;                             \
        (header)->field = (value);                                  \
        (header)->outcome_checksum = ring_outcome_checksum(header); \
    } while (0)

/* Of a block's first `length` bytes of records, which it names in its top bits. `start` is the sum
 * of the block's first event, first stamp and lane. */
static inline uint32_t ring_block_checksum(uint64_t start, const uint8_t *records, uint32_t length)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    pair sums[2] = {{start}};
    size_t done = 0;
    for (; done + sizeof sums <= length; done += sizeof sums) {
        pair next[2];
        memcpy(&next[0], records + done, sizeof(pair));
        memcpy(&next[1], records + done + sizeof(pair), sizeof(pair));
        sums[0] += next[0];
        sums[1] += next[1];
    }
    uint64_t sum = sums[0][0] + sums[0][1] + sums[1][0] + sums[1][1];
    for (; done < length; done++)
        sum += (uint64_t)records[done] << done % 8 * 8;
    return length << RING_CHECKED_LENGTH_SHIFT | (uint32_t)(sum % RING_BLOCK_MODULUS);
}

static inline uint32_t ring_checked_length(uint32_t block_checksum)
{
    return block_checksum >> RING_CHECKED_LENGTH_SHIFT;
}

/* A lane's row has a sum over its events, which covers those after its block's last checksum. */

/* All that a heap record says, but its duration and a stack that is not stored. `addresses` is the
 * sum of the new and the old one, and a free's `size` is 0. */
static inline uint64_t ring_heap_summand(uint64_t stamp, unsigned call, uint64_t addresses,
                                         uint64_t size, uint64_t stored_stack)
{
    return stamp + call + addresses + size + stored_stack;
}

/* For any other event, as it decodes. */
static inline uint64_t ring_general_summand(uint64_t stamp, enum ring_record_kind kind,
                                            const uint64_t words[RING_MAX_WORDS],
                                            uint64_t stored_stack, const void *text,
                                            uint32_t length)
{
    uint64_t sum = stamp + kind + stored_stack;
    uint32_t done = 0;
    for (uint64_t word; done + sizeof word <= length; done += sizeof word) {
        memcpy(&word, (const uint8_t *)text + done, sizeof word);
        sum += word;
    }
    for (; done < length; done++)
        sum += ((const uint8_t *)text)[done];
#pragma GCC unroll 6
    for (size_t i = 0; i < RING_MAX_WORDS; i++)
        sum += words[i];
    return sum;
}
