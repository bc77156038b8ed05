/* The header's mode word: the mode, and a count of its changes by which readers order them. It is
 * never 0. The traced process and any other may change it. */
#pragma once

#include "ringbuf/format/layout.h"

enum { RING_MODE_BITS = 4 };

static inline uint32_t ring_first_mode_word(enum trace_mode mode)
{
    return 1 << RING_MODE_BITS | mode;
}

/* A mode that this version does not know records nothing. */
static inline enum trace_mode ring_mode_in(uint32_t word)
{
    uint32_t mode = word & ((1 << RING_MODE_BITS) - 1);
    return mode < MODE_COUNT ? (enum trace_mode)mode : MODE_PAUSED;
}

static inline bool ring_mode_is_newer(uint32_t word, uint32_t than)
{
    return (int32_t)((word >> RING_MODE_BITS << RING_MODE_BITS) -
                     (than >> RING_MODE_BITS << RING_MODE_BITS)) > 0;
}

static inline enum trace_mode ring_mode(const struct ring_header *header)
{
    return ring_mode_in(atomic_load_explicit(&header->mode_word, memory_order_relaxed));
}

/* The word that has `mode`: this one, or else the next. */
static inline uint32_t ring_mode_word_for(uint32_t word, enum trace_mode mode)
{
    if (ring_mode_in(word) == mode)
        return word;
    uint32_t changes = ((word >> RING_MODE_BITS) + 1) << RING_MODE_BITS;
    return changes ? changes | mode : ring_first_mode_word(mode);
}

/* Each thread follows from its next call on. Returns the mode before. */
static inline enum trace_mode ring_set_mode(struct ring_header *header, enum trace_mode mode)
{
    uint32_t word = header->mode_word;
    while (ring_mode_in(word) != mode) {
        header->modes_used |= 1U << mode;
        if (atomic_compare_exchange_weak(&header->mode_word, &word, ring_mode_word_for(word, mode)))
            break;
    }
    return ring_mode_in(word);
}
