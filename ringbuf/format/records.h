/* The records within a block. Each starts with a tag byte and its stamp's distance from the record
 * before. Stamps start from the block's first stamp, addresses and stacks from nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "ringbuf/format/user_events.h"
#include "ringbuf/format/vocabulary.h"

/* Heap records are the common ones, and have a short form: the tag's low bits are the call. */
enum {
    RING_TAG_ALLOC = 0x40,           /* address, size, stack */
    RING_TAG_FREE = 0x80,            /* address */
    RING_TAG_REALLOC = 0xc0,         /* old address, address, size, stack */
    RING_TAG_FREE_WITH_STACK = 0xe0, /* address, stack */
    RING_TAG_KIND_MASK = 0xc0,
    RING_TAG_FIXED = 0x20, /* with the first two: the fixed form */
    RING_TAG_CALL_MASK = 0x1f,
    RING_TAG_DURATION = 0x3f, /* a prefix with no stamp: ticks. A free after it has a stack */
};

_Static_assert(CALL_COUNT <= RING_TAG_CALL_MASK + 1, "a further call needs a new form");

/* The fixed form needs no arithmetic on lengths. After the tag come the stamp's distance (2 bytes)
 * and the address's (4, signed); then, for an allocation, its size (2) and stored stack or 0 (3).
 */
enum {
    RING_FIXED_HEAD_SIZE = 3,
    RING_FIXED_FREE_SIZE = 7,
    RING_FIXED_ALLOC_SIZE = 12,
    RING_FIXED_REACH = RING_FIXED_FREE_SIZE + 8, /* the bytes that either side may touch */
};

struct ring_fixed_record {
    bool is_free;
    uint8_t call, length;
    uint32_t elapsed, size, stored_stack;
    uint64_t distance;
};

static inline bool ring_tag_is_fixed(uint8_t tag)
{
    return tag & RING_TAG_FIXED &&
           (uint8_t)(tag - RING_TAG_ALLOC) < RING_TAG_REALLOC - RING_TAG_ALLOC;
}

/* Allocations and frees alternate unpredictably, so this has no branch. */
static inline struct ring_fixed_record ring_fixed_record_at(const uint8_t *at)
{
    uint64_t head;
    uint64_t rest;
    memcpy(&head, at, sizeof head);
    memcpy(&rest, at + RING_FIXED_FREE_SIZE, sizeof rest);
    uint64_t if_alloc = (head >> 7 & 1) - 1;
    return (struct ring_fixed_record){
        .is_free = !if_alloc,
        .call = head & RING_TAG_CALL_MASK,
        .length = (uint8_t)(RING_FIXED_FREE_SIZE +
                            (if_alloc & (RING_FIXED_ALLOC_SIZE - RING_FIXED_FREE_SIZE))),
        .elapsed = (uint16_t)(head >> 8),
        .size = (uint16_t)(rest & if_alloc),
        .stored_stack = (rest & if_alloc) >> 16 & 0xffffff,
        .distance = (uint64_t)(int32_t)(head >> 24),
    };
}

/* All other records have the general form, with the kind as their tag: a count of words, the words,
 * a stack, and a text's length and bytes. Files store these numbers: only ever add. */
enum ring_record_kind {
    /* These help to read the events, and are not counted as events. */
    RING_OWNER = 1,     /* thread, tid, the lane's events and owners as it came, mode word */
    RING_ANCHOR,        /* monotonic time, wall time, ticks from the stamp to their reading */
    RING_MAY_RELEASE,   /* address: the lane's next record may have released this block. If the
                         * ledger lacks that, also the call; stack */
    RING_MAY_UNMAP,     /* address, size: likewise, for a mapping */
    RING_KEPT,          /* the call failed, and released nothing */
    RING_THREAD_CREATE, /* the new thread; stack */
    RING_SPAWN_FAILED,  /* pid: the child could not execute its program */
    RING_MODE,          /* the mode word that the lane follows from here on */
    RING_SAMPLE,        /* address, level: the lane's next record acquires this block as a sample */
    RING_RSS_UNSEEN,    /* the writer can no longer tell its RSS */
    RING_UNJOINED,      /* at the exit: ended threads, the size of each one's stack; stack */
    RING_RUNTIME_HOLDS, /* at the end: blocks that a runtime points to, their size; stack. No blocks
                         * take back the earlier ones */

    RING_FIRST_EVENT = 16,
    RING_MAP = RING_FIRST_EVENT, /* call, address, size, anonymous; stack */
    RING_UNMAP,                  /* call, address, size; stack */
    RING_REMAP,                  /* address, size, old address, old size; stack */
    RING_RSS,                    /* bytes */
    RING_THREAD_START,           /* creator or 0, start routine's frame or 0; name */
    RING_THREAD_NAME,            /* tid; name */
    RING_THREAD_EXIT,
    RING_FORK,          /* call, pid or 0, drops preload; stack; program */
    RING_MODULE_LOAD,   /* module */
    RING_MODULE_UNLOAD, /* module */

    RING_USER_EVENT = 48, /* a program's own event; see user_events.h */
    /* Plus an user_event_kind up to USER_COUNTER_ADD, in a short form that decodes as
     * RING_USER_EVENT: the name; a counter's step from the block's previous value; and an
     * addition's step from 0. */
    RING_FIRST_SHORT_RECORD,
    /* The same without the name, which is that of the block's previous short record. */
    RING_FIRST_REPEAT = RING_FIRST_SHORT_RECORD + USER_COUNTER_ADD + 1,
    RING_LAST_REPEAT = RING_FIRST_REPEAT + USER_COUNTER_ADD,

    RING_ALLOC = RING_TAG_ALLOC,
    RING_FREE = RING_TAG_FREE,
    RING_REALLOC = RING_TAG_REALLOC,
};

/* A stack is a change to the block's previous one. Its first byte holds the number of innermost
 * frames dropped (high half) and added (low half), or one of these. The added ids follow. */
enum {
    RING_STACK_SHORT_LIMIT = 15,
    RING_STACK_NONE = 0xf0,
    RING_STACK_LONG = 0xf1,   /* the two counts follow as numbers */
    RING_STACK_STORED = 0xf2, /* a struct ring_stored_stack follows; it is nobody's previous one */
};

enum {
    RING_MAX_WORDS = 6,
    RING_MAX_RECORD_TEXT = 1024,
    RING_MAX_NUMBER_SIZE = 9,
    RING_MAX_FRAME_ID_SIZE = 4,
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as whole words");

/* A number's first byte has one trailing zero bit for each further byte, so that neither side needs
 * a loop. Both may touch RING_MAX_NUMBER_SIZE bytes, however small the number is. */
static inline uint8_t *ring_put_number(uint8_t *at, uint64_t number)
{
    if (__builtin_expect(number >> 56 != 0, 0)) {
        *at = 0;
        memcpy(at + 1, &number, sizeof number);
        return at + RING_MAX_NUMBER_SIZE;
    }
    unsigned further_bytes = (63 ^ (unsigned)__builtin_clzll(number | 1)) * 37 >> 8; /* by 7 */
    uint64_t word = (number * 2 + 1) << further_bytes;
    memcpy(at, &word, sizeof word);
    return at + further_bytes + 1;
}

static inline uint64_t ring_get_number(const uint8_t **at)
{
    uint64_t word;
    memcpy(&word, *at, sizeof word);
    if (__builtin_expect((word & 0xff) == 0, 0)) {
        memcpy(&word, *at + 1, sizeof word);
        *at += RING_MAX_NUMBER_SIZE;
        return word;
    }
    unsigned size = (unsigned)__builtin_ctzll(word) + 1;
    *at += size;
    return word << (64 - 8 * size) >> (64 - 7 * size);
}

/* An address is stored as its distance from the block's previous one, in units of 8 bytes, with the
 * sign in the lowest bit. What is left over goes to the top three bits, so any address is exact. */
static inline uint64_t ring_address_step(uint64_t from, uint64_t to)
{
    int64_t units = (int64_t)(to - from) >> 3;
    return ((uint64_t)units << 1 ^ (uint64_t)(units >> 63)) | (to - from) << 61;
}

static inline uint64_t ring_address_after(uint64_t from, uint64_t step)
{
    uint64_t units = step << 3 >> 4 ^ -(step & 1);
    return from + (units << 3 | step >> 61);
}

/* A difference of either sign, with the sign in the lowest bit. */
static inline uint64_t ring_signed_step(uint64_t from, uint64_t to)
{
    return (to - from) << 1 ^ -((to - from) >> 63);
}

static inline uint64_t ring_value_after(uint64_t from, uint64_t step)
{
    return from + (step >> 1 ^ -(step & 1));
}
