/* What the encoder and the decoder both expect of the next event. They keep this state in step, so
 * every rule and number here is part of the file format. A wrong guess costs only bytes. */
#pragma once

#include "reader/model/event.h"
#include "reader/tracefile/bytes.h"
#include "reader/tracefile/format.h"

enum stack_guess { STACK_FIRST, STACK_SECOND, STACK_NEW, STACK_GIVEN, STACK_GUESSES };
enum size_guess { SIZE_FIRST, SIZE_SECOND, SIZE_GIVEN, SIZE_GUESSES };
enum address_guess {
    ADDRESS_CACHED,   /* the latest in its bin's cache */
    ADDRESS_SPILLED,  /* the latest that did not fit in that cache */
    ADDRESS_NEXT,     /* right after the last block that came from neither */
    ADDRESS_RELEASED, /* the one released last */
    ADDRESS_ALIGNED,  /* given, in units of ALIGNMENT from ADDRESS_NEXT */
    ADDRESS_GIVEN,    /* given, in bytes from ADDRESS_NEXT */
    ADDRESS_GUESSES
};

enum { SHORT_AGES = 32, SHORT_STEPS = 64 };

/* The bytes of SECTION_OPERATIONS. */
enum operation {
    OP_ACQUIRE = 0, /* plus acquire_operation() */
    OP_RELEASE_AGE = OP_ACQUIRE + STACK_GUESSES * SIZE_GUESSES * ADDRESS_GUESSES,
    OP_RELEASE_STEP = OP_RELEASE_AGE + SHORT_AGES,
    OP_RELEASE_LONG_AGE = OP_RELEASE_STEP + SHORT_STEPS,
    OP_RELEASE_LONG_STEP,
    OP_RELEASE_ADDRESS,
    OP_REALLOC, /* a release and an acquisition follow */
    OP_GENERIC,
    OP_THREAD, /* prefix: the thread changes */
    OP_STYLE,  /* prefix: the call or the flags are not the expected ones */
};

enum {
    LANES = 16,
    HISTORY_SIZE = 1 << 20,
    SITES = 1 << 16,
    CONTEXT_BITS = 16,
    PACE_BITS = 14,
    ALIGNMENT = 16,
    BINS = 66, /* the last is for blocks too large to be cached */
    CACHE_DEPTH = 7,
    TIME_STEP_NS = 10,
    LONG_TIME = 255,
};

struct bin {
    uint32_t cached[CACHE_DEPTH]; /* serial numbers */
    uint32_t count;
    uint32_t spilled; /* a serial number; the others follow through `struct past_block` */
};

/* Threads take turns, so each is predicted from its own past. */
struct lane {
    uint64_t next_address, released_address;
    uint32_t last_stack, context;
    uint32_t far_release; /* the serial number from which steps count */
    uint32_t last_mark;
    struct bin bins[BINS];
};

struct past_block {
    uint64_t address;
    uint32_t next_spilled;
    uint16_t site;
    uint8_t bin, call;
};

/* What a stack did last time. A style is a call and its flags. */
struct site {
    uint64_t size;
    uint32_t other_size;
    uint16_t style;
};

struct successors {
    uint32_t first, second;
};

struct prediction {
    uint64_t time_ns;
    uint32_t serial; /* counts acquisitions */
    uint32_t newest_stack;
    uint16_t release_styles[UINT8_MAX + 1]; /* by the call that allocated */
    uint8_t paces[1 << PACE_BITS];
    struct lane lanes[LANES];
    struct site sites[SITES];
    struct successors successors[1 << CONTEXT_BITS];
    struct past_block history[HISTORY_SIZE];
};

static inline unsigned acquire_operation(enum stack_guess stack, enum size_guess size,
                                         enum address_guess address)
{
    return OP_ACQUIRE + (address * SIZE_GUESSES + size) * STACK_GUESSES + stack;
}

static inline uint16_t style_of(const struct event *event)
{
    return (uint16_t)(event->call | event->flags << 8);
}

static inline uint32_t scramble(uint32_t value)
{
    return value * 0x9e3779b1;
}

static inline struct past_block *past_block(struct prediction *prediction, uint32_t serial)
{
    return &prediction->history[serial % HISTORY_SIZE];
}

static inline struct site *site_of(struct prediction *prediction, uint32_t stack)
{
    return &prediction->sites[stack % SITES];
}

static inline struct successors *expected_stacks(struct prediction *prediction,
                                                 const struct lane *lane)
{
    return &prediction->successors[lane->context >> (32 - CONTEXT_BITS)];
}

static inline void learn_stack(struct prediction *prediction, struct lane *lane, uint32_t stack)
{
    struct successors *expected = expected_stacks(prediction, lane);
    if (stack != expected->first)
        *expected = (struct successors){stack, expected->first};
    prediction->newest_stack = MAX(prediction->newest_stack, stack);
    lane->context = scramble(scramble(lane->last_stack) + stack);
    lane->last_stack = stack;
}

static inline void learn_size(struct site *site, uint64_t size)
{
    if (size != site->size) {
        site->other_size = (uint32_t)site->size;
        site->size = size;
    }
}

/* The room that glibc's allocator takes for a block. */
static inline uint64_t footprint(uint64_t size)
{
    return MAX((size + 8 + ALIGNMENT - 1) / ALIGNMENT, 2) * ALIGNMENT;
}

static inline unsigned bin_of(uint64_t size)
{
    return (unsigned)MIN(footprint(size) / ALIGNMENT - 1, BINS - 1);
}

static inline uint64_t cached_address(struct prediction *prediction, const struct bin *bin)
{
    return bin->count ? past_block(prediction, bin->cached[bin->count - 1])->address : 0;
}

static inline uint64_t spilled_address(struct prediction *prediction, const struct bin *bin)
{
    return past_block(prediction, bin->spilled)->address;
}

static inline uint32_t unspill(struct prediction *prediction, struct bin *bin)
{
    uint32_t serial = bin->spilled;
    bin->spilled = past_block(prediction, serial)->next_spilled;
    return serial;
}

static inline void learn_acquisition(struct prediction *prediction, struct lane *lane,
                                     const struct event *event, enum address_guess guess)
{
    unsigned bin_number = bin_of(event->block.size);
    struct bin *bin = &lane->bins[bin_number];
    if (guess == ADDRESS_CACHED) {
        bin->count -= bin->count > 0;
    } else if (guess == ADDRESS_SPILLED) {
        unspill(prediction, bin);
        while (bin->count < CACHE_DEPTH && bin->spilled)
            bin->cached[bin->count++] = unspill(prediction, bin);
    } else {
        lane->next_address = event->block.address + footprint(event->block.size);
    }
    *past_block(prediction, ++prediction->serial) = (struct past_block){
        .address = event->block.address,
        .site = (uint16_t)event->stack,
        .bin = (uint8_t)bin_number,
        .call = event->call,
    };
}

/* The block with this serial number is free for its bin to hand out again. */
static inline void learn_release(struct prediction *prediction, struct lane *lane, uint32_t serial)
{
    struct past_block *block = past_block(prediction, serial);
    struct bin *bin = &lane->bins[block->bin];
    if (bin->count < CACHE_DEPTH && block->bin < BINS - 1) {
        bin->cached[bin->count++] = serial;
    } else {
        block->next_spilled = bin->spilled;
        bin->spilled = serial;
    }
}

/* The time between two events mostly depends on what they are, which `mark` sums up. A pace is the
 * running mean of that time's logarithm, and picks the column that holds times like it. */
static inline uint8_t *pace_of(struct prediction *prediction, struct lane *lane, uint32_t mark)
{
    uint32_t pair = scramble(scramble(lane->last_mark) + mark);
    lane->last_mark = mark;
    return &prediction->paces[pair >> (32 - PACE_BITS)];
}

static inline unsigned time_column(uint8_t pace)
{
    return SECTION_TIMES + pace / (256 / TIME_COLUMNS);
}

static inline void learn_pace(uint8_t *pace, unsigned steps)
{
    unsigned square = steps * steps / 4 | 1;
    unsigned logarithm = MIN((31 - (unsigned)__builtin_clz(square)) * 32, 255U);
    *pace = (uint8_t)((*pace * 3 + logarithm) / 4);
}
