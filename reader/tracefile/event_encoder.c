#include "reader/tracefile/event_encoder.h"

#include <string.h>

#include "reader/model/process.h"
#include "reader/tracefile/prediction.h"

enum {
    SERIAL_SLOTS = 1 << 19,
    LOG_PREFERENCE = 8,
    MAX_EVENT_BYTES = 5 * NUMBER_MAX_BYTES, /* in any one column */
};

struct event_encoder {
    struct byte_buffer columns[SECTION_COUNT]; /* borrowed from the chunk */
    struct thread_predictor *predictor;
    uint32_t process, thread;
    struct prediction prediction;
    /* The block last seen at an address. Neighbours share cache lines here as they do in the
     * program, and a collision only loses a guess. */
    struct last_seen {
        uint32_t serial, place_in_log;
    } last_seen[SERIAL_SLOTS];
};

struct event_encoder *event_encoder_new(void)
{
    struct event_encoder *encoder = g_new0(struct event_encoder, 1);
    encoder->process = encoder->thread = NO_ID;
    encoder->predictor = encoder->prediction.predictors;
    encoder->prediction.times.learns = true;
    return encoder;
}

static inline struct last_seen *last_seen_at(struct event_encoder *encoder, uint64_t address)
{
    return &encoder->last_seen[(address / 32 ^ address >> 24) % SERIAL_SLOTS];
}

static inline void put_operation(struct event_encoder *encoder, unsigned operation)
{
    put_byte(&encoder->columns[SECTION_OPERATIONS], operation);
}

static void put_thread(struct event_encoder *encoder, const struct event *event)
{
    put_operation(encoder, OP_THREAD);
    put_number(&encoder->columns[SECTION_THREADS], event->process);
    put_number(&encoder->columns[SECTION_THREADS], event->thread);
    encoder->process = event->process;
    encoder->thread = event->thread;
    encoder->predictor = &encoder->prediction.predictors[event->thread % PREDICTORS];
}

static inline void put_duration(struct event_encoder *encoder, const struct event *event)
{
    if (G_UNLIKELY(event->flags & EVENT_TIMED))
        put_number(&encoder->columns[SECTION_DURATIONS], event->duration_ns);
}

/* The serial number of the latest block at `address`, or 0 if it is forgotten. */
static inline uint32_t find_serial(struct event_encoder *encoder, uint64_t address)
{
    uint32_t serial = last_seen_at(encoder, address)->serial;
    return past_block(&encoder->prediction, serial)->address == address ? serial : 0;
}

static enum address_guess put_unexpected_address(struct event_encoder *encoder,
                                                 const struct shape *shape, uint64_t address)
{
    struct thread_predictor *predictor = encoder->predictor;
    int64_t distance = (int64_t)(address - predictor->next_address);
    bool aligned = distance % ALIGNMENT == 0;
    uint64_t given = zigzag((uint64_t)(aligned ? distance / ALIGNMENT : distance));
    uint32_t serial = find_serial(encoder, address);
    uint64_t reused = serial ? serial_step(predictor->last_reused, serial) : UINT64_MAX;

    struct release_log *log = release_log(&encoder->prediction, shape->bin);
    uint32_t place = last_seen_at(encoder, address)->place_in_log;
    /* A long step in the log is worth something too, as it may lead to short ones. */
    if (log->addresses[place % RELEASE_LOG_SIZE] == address &&
        serial_step(log->last_taken, place) / LOG_PREFERENCE < MIN(given, reused)) {
        put_number(&encoder->columns[SECTION_LOG_STEPS], serial_step(log->last_taken, place));
        log->last_taken = place;
        return ADDRESS_LOGGED;
    }
    if (reused < given) {
        put_number(&encoder->columns[SECTION_REUSES], reused);
        predictor->last_reused = serial;
        return ADDRESS_REUSED;
    }
    put_number(&encoder->columns[SECTION_ADDRESSES], given);
    return aligned ? ADDRESS_ALIGNED : ADDRESS_GIVEN;
}

static inline enum address_guess put_address(struct event_encoder *encoder,
                                             const struct shape *shape, uint64_t address)
{
    const struct thread_predictor *predictor = encoder->predictor;
    const struct bin *bin = &predictor->bins[shape->bin];
    if (bin->count && address == bin->cached[bin->count - 1])
        return ADDRESS_CACHED;
    if (address == predictor->next_address)
        return ADDRESS_NEXT;
    if (address == past_block(&encoder->prediction, bin->spilled)->address)
        return ADDRESS_SPILLED;
    if (address == predictor->resumed_address)
        return ADDRESS_RESUMED;
    if (address == predictor->released_address)
        return ADDRESS_RELEASED;
    return put_unexpected_address(encoder, shape, address);
}

static void put_new_shape(struct event_encoder *encoder, struct shape *shape,
                          const struct event *event)
{
    *shape = shape_of(event->stack, event->block.size, style_of(event));
    put_number(&encoder->columns[SECTION_STACKS],
               serial_step(encoder->prediction.newest_stack, shape->stack));
    put_number(&encoder->columns[SECTION_SIZES], shape->size);
    put_number(&encoder->columns[SECTION_STYLES], shape->style);
    encoder->prediction.newest_stack = MAX(encoder->prediction.newest_stack, shape->stack);
}

static HOT_INLINE void put_acquisition(struct event_encoder *encoder, const struct event *event)
{
    struct prediction *prediction = &encoder->prediction;
    uint64_t address = event->block.address;
    unsigned slot = shape_slot(event->stack, event->block.size);
    struct shape *shape = &prediction->shapes[slot];
    bool known = shape->stack == event->stack && shape->size == event->block.size &&
                 shape->style == style_of(event);
    if (G_LIKELY(known))
        put_pair(&encoder->columns[SECTION_SHAPES], (uint16_t)slot);
    else
        put_new_shape(encoder, shape, event);

    enum address_guess guess = put_address(encoder, shape, address);
    put_operation(encoder, acquiring_operation(guess, !known));
    learn_acquisition(prediction, encoder->predictor, shape, address, guess);
    last_seen_at(encoder, address)->serial = prediction->serial;
}

/* Names a block by its age, or by its distance from the last old block that was released. */
static HOT_INLINE void put_release(struct event_encoder *encoder, uint64_t address, uint32_t serial)
{
    struct thread_predictor *predictor = encoder->predictor;
    struct byte_buffer *releases = &encoder->columns[SECTION_RELEASES];
    uint32_t age = encoder->prediction.serial - serial;
    uint64_t step = serial_step(predictor->far_release, serial);
    if (!serial) {
        put_operation(encoder, OP_RELEASE_ADDRESS);
        put_number(releases, zigzag(address - predictor->released_address));
    } else if (age < SHORT_AGES) {
        put_operation(encoder, OP_RELEASE_AGE + age);
    } else if (step < SHORT_STEPS) {
        put_operation(encoder, OP_RELEASE_STEP + (unsigned)step);
        predictor->far_release = serial;
    } else {
        put_operation(encoder, age < step ? OP_RELEASE_LONG_AGE : OP_RELEASE_LONG_STEP);
        put_number(releases, MIN(age, step));
        predictor->far_release = serial;
    }
    predictor->released_address = address;
}

static inline void put_free(struct event_encoder *encoder, const struct event *event)
{
    struct prediction *prediction = &encoder->prediction;
    uint32_t serial = find_serial(encoder, event->block.address);
    uint16_t *style = &prediction->release_styles[past_block(prediction, serial)->call];
    if (G_UNLIKELY(*style != style_of(event))) {
        *style = style_of(event);
        put_operation(encoder, OP_RESTYLED_FREE);
        put_number(&encoder->columns[SECTION_STYLES], *style);
    }
    put_release(encoder, event->block.address, serial);
    if (serial)
        last_seen_at(encoder, event->block.address)->place_in_log =
            learn_release(prediction, encoder->predictor, serial);
}

static void put_realloc(struct event_encoder *encoder, const struct event *event)
{
    uint32_t serial = find_serial(encoder, event->block.old_address);
    put_operation(encoder, OP_REALLOC);
    put_release(encoder, event->block.old_address, serial);
    put_acquisition(encoder, event);
    if (serial && event->block.address != event->block.old_address)
        last_seen_at(encoder, event->block.old_address)->place_in_log =
            learn_release(&encoder->prediction, encoder->predictor, serial);
}

static void put_generic(struct event_encoder *encoder, const struct event *event)
{
    struct byte_buffer *generic = &encoder->columns[SECTION_GENERIC];
    put_operation(encoder, OP_GENERIC);
    put_byte(generic, event->kind);
    put_number(generic, style_of(event));
    put_number(generic, event->stack);
    for (size_t i = 0; i < G_N_ELEMENTS(event->words); i++)
        put_number(generic, event->words[i]);
}

/* The short forms leave out what is zero in every ordinary event of their kind. */
static inline void put_event(struct event_encoder *encoder, const struct event *event)
{
    if (G_UNLIKELY(event->thread != encoder->thread || event->process != encoder->process))
        put_thread(encoder, event);
    if (event->kind == EVENT_ALLOC && !event->block.old_address)
        put_acquisition(encoder, event);
    else if (event->kind == EVENT_FREE &&
             !(event->block.size | event->block.old_address | event->stack))
        put_free(encoder, event);
    else if (event->kind == EVENT_REALLOC)
        put_realloc(encoder, event);
    else
        put_generic(encoder, event);
    put_duration(encoder, event);
}

/* This pass also fetches the slots that the next one needs. */
static void put_times(struct event_encoder *encoder, const struct event *events, size_t count)
{
    uint8_t *short_steps = encoder->columns[SECTION_TIMES].at;
    uint8_t *units = encoder->columns[SECTION_TIME_UNITS].at;
    struct time_prediction times = encoder->prediction.times;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(last_seen_at(encoder, events[i].block.address));
        __builtin_prefetch(
            &encoder->prediction.shapes[shape_slot(events[i].stack, events[i].block.size)]);
        uint64_t rounded = events[i].time_ns - times.time_ns + TIME_STEP_NS / 2;
        int64_t excess = (int64_t)MIN(rounded / TIME_STEP_NS, MOST_FOLLOWED_STEPS) * times.excess;
        uint64_t steps = (rounded - (uint64_t)(excess >> FRACTION_BITS)) / TIME_STEP_NS;
        int missed_ns = (int)(events[i].time_ns - time_after(&times, steps));
        learn_time(&times, steps, missed_ns);
        units[i] = (uint8_t)(missed_ns + TIME_STEP_NS / 2);
        short_steps[i] = (uint8_t)MIN(steps, LONG_TIME);
        if (G_UNLIKELY(steps >= LONG_TIME))
            put_number(&encoder->columns[SECTION_LONG_TIMES], steps - LONG_TIME);
    }
    encoder->columns[SECTION_TIMES].at += count;
    encoder->columns[SECTION_TIME_UNITS].at += count;
    encoder->prediction.times = times;
}

void event_encoder_add(struct event_encoder *encoder, struct chunk *chunk,
                       const struct event *events, size_t count)
{
    for (unsigned i = SECTION_OPERATIONS; i < SECTION_COUNT; i++)
        buffer_reserve(&chunk->sections[i], count * MAX_EVENT_BYTES);
    memcpy(encoder->columns, chunk->sections, sizeof encoder->columns);
    put_times(encoder, events, count);
    for (const struct event *event = events; event < events + count; event++)
        put_event(encoder, event);
    memcpy(chunk->sections, encoder->columns, sizeof encoder->columns);
}
