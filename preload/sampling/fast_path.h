/* The fast paths through a hook: for a call that is only counted, is not wanted at all, or needs
 * nothing but its record. The first two are what `sampled`, `counters` and `paused` cost, so each
 * instruction here matters.
 *
 * A thread may take one while the ring's mode word equals one of its own. Any call that goes the
 * long way clears those until it returns, so the allocator's calls to itself are never counted
 * here. */
#pragma once

#include "preload/sampling/samples.h"

struct fast_path_words {
    uint32_t counting, paused, recording; /* 0 equals no mode word */
};

struct fast_path_state {
    struct fast_path_words words;
    struct fast_path_words when_resumed;
    struct ring_totals *totals;
    uint64_t until_sample; /* bytes to go before the one that is sampled */
    unsigned level;        /* at which that gap was drawn; 0 before the first */
};

extern __thread struct fast_path_state fast_path;

enum fast_path_way { GO_THE_LONG_WAY, ONLY_COUNT, ONLY_FORWARD, RECORD_FAST };

/* In a new image, before its first call. */
void fast_path_start_process(void);

/* The thread has announced this mode word in its own lane. */
void fast_path_follow_mode(struct lane *lane, uint32_t word);

/* For a block that `until_sample` ends in. Draws the next gap, and returns the level at which the
 * block is a sample, or 0 if it is none. */
unsigned fast_path_reach_sample(struct lane *lane, uint64_t size);

static inline void fast_path_suspend(void)
{
    fast_path.words = (struct fast_path_words){0};
}

static inline void fast_path_resume(void)
{
    fast_path.words = fast_path.when_resumed;
}

static inline enum fast_path_way fast_path_way(void)
{
    /* NULL before the start, and in a forked child. */
    const _Atomic uint32_t *mode_word = process->fast_path_mode_word;
    if (__builtin_expect(!mode_word, 0))
        return GO_THE_LONG_WAY;
    uint32_t word = atomic_load_explicit(mode_word, memory_order_relaxed);
    if (word == fast_path.words.counting)
        return ONLY_COUNT;
    if (word == fast_path.words.paused)
        return ONLY_FORWARD;
    return word == fast_path.words.recording ? RECORD_FAST : GO_THE_LONG_WAY;
}

/* Whether an allocation passes with no sample in it. If so, it is taken off the gap. */
static inline bool fast_path_passes(uint64_t size)
{
    bool too_large;
#if defined(__x86_64__)
    __asm__("subq %2, %0" : "+m"(fast_path.until_sample), "=@ccb"(too_large) : "r"(size));
#else
    too_large = __builtin_sub_overflow(fast_path.until_sample, size, &fast_path.until_sample);
#endif
    if (__builtin_expect(!too_large, 1))
        return true;
    fast_path.until_sample += size;
    return false;
}

static inline uint64_t highest_bit(uint64_t number)
{
#if defined(__x86_64__)
    /* The builtin gives an int, which takes two more instructions to use as an index. */
    __asm__("bsr %0, %0" : "+r"(number) : : "cc");
    return number;
#else
    return 63 ^ (uint64_t)__builtin_clzll(number);
#endif
}

/* Whether to call the allocator and then only fast_path_count_allocation(). */
static inline bool fast_path_counts(enum fast_path_way way, uint64_t size)
{
    return way == ONLY_COUNT && __builtin_expect(size != 0, 1) && fast_path_passes(size);
}

static inline void *fast_path_count_allocation(void *block, uint64_t size)
{
    if (__builtin_expect(block != NULL, 1)) {
        struct ring_totals *totals = fast_path.totals;
        /* This is size_class_of(), for a size that is neither 0 nor huge. */
        INVARIANT(totals && highest_bit(2 * size - 1) == size_class_of(size));
        ring_count(&totals->size_classes[highest_bit(2 * size - 1)], 1);
        ring_count(&totals->bytes_allocated, size);
    }
    return block;
}

/* Whether to call the allocator and then fast_record_allocation(). */
static inline bool fast_path_records(enum fast_path_way way, uint64_t size)
{
    return way == RECORD_FAST && fast_path_passes(size);
}

/* The way to free `block`. If it need only be counted, that is done, and it is to be forwarded. */
static inline enum fast_path_way fast_path_way_to_free(const void *block)
{
    enum fast_path_way way = fast_path_way();
    if (way == GO_THE_LONG_WAY || __builtin_expect(block_may_be_watched(block), 0))
        return GO_THE_LONG_WAY;
    if (way == ONLY_COUNT && block)
        ring_count(&fast_path.totals->frees, 1);
    return way == RECORD_FAST && block ? RECORD_FAST : ONLY_FORWARD;
}
