/* What the encoder and the decoder both expect of the next event. They keep this state in step, so
 * every rule and number here is part of the file format. A wrong guess costs only bytes. */
#pragma once

#include "reader/model/event.h"
#include "reader/tracefile/bytes.h"
#include "reader/tracefile/format.h"
#include "reader/tracefile/time_prediction.h"

/* For the steps of every event, which the compiler would keep apart because realloc shares them. */
#define HOT_INLINE inline __attribute__((always_inline))

enum address_guess {
    ADDRESS_CACHED,   /* the latest in its bin's cache */
    ADDRESS_SPILLED,  /* the latest that did not fit in that cache */
    ADDRESS_NEXT,     /* right after the last block that came from neither */
    ADDRESS_RESUMED,  /* what ADDRESS_NEXT was before its last jump */
    ADDRESS_RELEASED, /* the one released last */
    ADDRESS_REUSED,   /* that of an earlier block, given as a step from the last such block */
    ADDRESS_ALIGNED,  /* given, in units of ALIGNMENT from ADDRESS_NEXT */
    ADDRESS_GIVEN,    /* given, in bytes from ADDRESS_NEXT */
    ADDRESS_GUESSES,
    ADDRESS_LOGGED = ADDRESS_GUESSES, /* given as a step in its bin's release_log */
};

enum { SHORT_AGES = 32, SHORT_STEPS = 64 };

/* The bytes of SECTION_OPERATIONS. */
enum operation {
    OP_ACQUIRE = 0,                                /* plus an address_guess; a known shape */
    OP_ACQUIRE_NEW = OP_ACQUIRE + ADDRESS_GUESSES, /* the same, with the shape spelt out */
    OP_RELEASE_AGE = OP_ACQUIRE_NEW + ADDRESS_GUESSES,
    OP_RELEASE_STEP = OP_RELEASE_AGE + SHORT_AGES,
    OP_RELEASE_LONG_AGE = OP_RELEASE_STEP + SHORT_STEPS,
    OP_RELEASE_LONG_STEP,
    OP_RELEASE_ADDRESS,
    OP_RESTYLED_FREE, /* a release follows, whose call or flags are not the expected ones */
    OP_REALLOC,       /* a release and an acquisition follow */
    OP_GENERIC,
    OP_THREAD, /* the thread changes before the next event */
    OP_ACQUIRE_LOGGED,
    OP_ACQUIRE_LOGGED_NEW,
};

static inline unsigned acquiring_operation(enum address_guess guess, bool has_new_shape)
{
    if (guess == ADDRESS_LOGGED)
        return has_new_shape ? OP_ACQUIRE_LOGGED_NEW : OP_ACQUIRE_LOGGED;
    return (has_new_shape ? OP_ACQUIRE_NEW : OP_ACQUIRE) + guess;
}

enum {
    PREDICTORS = 16,
    HISTORY_SIZE = 1 << 18,
    SHAPE_SLOTS = 1 << 16,
    ALIGNMENT = 16,
    BINS = 65, /* the last is for blocks too large to be cached */
    CACHE_DEPTH = 7,
    RELEASE_LOGS = 16, /* the last is for all the remaining bins */
    RELEASE_LOG_SIZE = 1 << 17,
};

/* All that repeats about an allocation. Programs go through the same shapes again and again, which
 * is left for the compressor to find. */
struct shape {
    uint64_t size;
    uint32_t stack;
    uint16_t style; /* a call and its flags */
    uint8_t bin;
};

/* Free blocks of one size, in the order in which glibc's allocator would hand them out. */
struct bin {
    uint64_t cached[CACHE_DEPTH];
    uint32_t count;
    uint32_t spilled; /* a serial number; the others follow through `struct past_block` */
};

/* Threads take turns, so each is predicted from its own past. */
struct thread_predictor {
    struct bin bins[BINS];
    uint64_t next_address, resumed_address, released_address;
    uint32_t far_release, last_reused; /* the serial numbers from which steps count */
};

struct past_block {
    uint64_t address;
    uint32_t next_spilled;
    uint8_t bin, call;
};

/* The blocks that did not fit in a bin's cache, in the order of their release. However an allocator
 * moves them between its lists, it mostly hands them out in that order, or in the reverse. */
struct release_log {
    uint32_t count, last_taken; /* both wrap */
    uint64_t addresses[RELEASE_LOG_SIZE];
};

struct prediction {
    struct time_prediction times;
    uint32_t serial; /* counts acquisitions; 0 stands for no block */
    uint32_t newest_stack;
    uint16_t release_styles[UINT8_MAX + 1]; /* by the call that allocated */
    struct thread_predictor predictors[PREDICTORS];
    struct shape shapes[SHAPE_SLOTS];
    struct past_block history[HISTORY_SIZE];
    struct release_log logs[RELEASE_LOGS];
};

static inline uint16_t style_of(const struct event *event)
{
    return (uint16_t)(event->call | event->flags << 8);
}

/* Stacks that were first seen together get slots near each other. */
static inline unsigned shape_slot(uint32_t stack, uint64_t size)
{
    return (stack + ((uint32_t)size * 0x9e3779b1 >> 16)) % SHAPE_SLOTS;
}

/* The room that glibc's allocator takes for a block. */
static inline uint64_t footprint(uint64_t size)
{
    return MAX((size + 8 + ALIGNMENT - 1) / ALIGNMENT, 2) * ALIGNMENT;
}

static inline struct shape shape_of(uint32_t stack, uint64_t size, uint16_t style)
{
    return (struct shape){size, stack, style, MIN(footprint(size) / ALIGNMENT - 2, BINS - 1)};
}

static inline struct past_block *past_block(struct prediction *prediction, uint32_t serial)
{
    return &prediction->history[serial % HISTORY_SIZE];
}

static inline struct release_log *release_log(struct prediction *prediction, unsigned bin)
{
    return &prediction->logs[MIN(bin, RELEASE_LOGS - 1)];
}

static inline void take_spilled(struct prediction *prediction, struct bin *bin)
{
    bin->spilled = past_block(prediction, bin->spilled)->next_spilled;
    while (bin->count < CACHE_DEPTH && bin->spilled) {
        const struct past_block *block = past_block(prediction, bin->spilled);
        bin->cached[bin->count++] = block->address;
        bin->spilled = block->next_spilled;
    }
}

/* ADDRESS_CACHED needs a bin that is not empty. */
static HOT_INLINE void learn_acquisition(struct prediction *prediction,
                                         struct thread_predictor *predictor,
                                         const struct shape *shape, uint64_t address,
                                         enum address_guess guess)
{
    if (guess == ADDRESS_CACHED) {
        predictor->bins[shape->bin].count--;
    } else if (guess == ADDRESS_SPILLED) {
        take_spilled(prediction, &predictor->bins[shape->bin]);
    } else {
        if (guess != ADDRESS_NEXT)
            predictor->resumed_address = predictor->next_address;
        predictor->next_address = address + footprint(shape->size);
    }
    struct past_block *block = past_block(prediction, ++prediction->serial);
    block->address = address;
    block->next_spilled = 0;
    block->bin = shape->bin;
    block->call = (uint8_t)shape->style;
}

/* The block with this serial number is free for its bin to hand out again. Returns its place in
 * the bin's log, or 0 if it has none. */
static inline uint32_t learn_release(struct prediction *prediction,
                                     struct thread_predictor *predictor, uint32_t serial)
{
    struct past_block *block = past_block(prediction, serial);
    struct bin *bin = &predictor->bins[block->bin];
    if (bin->count < CACHE_DEPTH && block->bin < BINS - 1) {
        bin->cached[bin->count++] = block->address;
        return 0;
    }
    block->next_spilled = bin->spilled;
    bin->spilled = serial;
    struct release_log *log = release_log(prediction, block->bin);
    log->addresses[++log->count % RELEASE_LOG_SIZE] = block->address;
    return log->count;
}

static inline uint64_t serial_step(uint32_t from, uint32_t to)
{
    return zigzag((uint64_t)(int32_t)(to - from));
}
