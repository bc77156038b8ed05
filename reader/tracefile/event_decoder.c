#include "reader/tracefile/event_decoder.h"

#include "reader/tracefile/prediction.h"

struct event_decoder {
    struct byte_cursor columns[SECTION_COUNT];
    bool invalid;
    struct prediction *prediction;
    struct thread_predictor *predictor; /* NULL until the file has named a thread */
    uint32_t process, thread;
    uint64_t last_time_ns;
};

struct event_decoder *event_decoder_new(void)
{
    return g_new0(struct event_decoder, 1);
}

void event_decoder_free(struct event_decoder *decoder)
{
    g_free(decoder->prediction);
    g_free(decoder);
}

void event_decoder_begin(struct event_decoder *decoder, const struct chunk *chunk)
{
    for (unsigned i = 0; i < SECTION_COUNT; i++)
        decoder->columns[i] = cursor_over(&chunk->sections[i], &decoder->invalid);
    if (chunk->header.flags & CHUNK_RESTARTS || !decoder->prediction) {
        g_free(decoder->prediction);
        decoder->prediction = g_new0(struct prediction, 1);
        decoder->prediction->times.learns = chunk->header.flags & CHUNK_LEARNS_STEP;
        decoder->predictor = NULL;
    }
}

static uint32_t take_id(struct event_decoder *decoder, enum section section)
{
    uint64_t id = take_number(&decoder->columns[section]);
    decoder->invalid |= id > UINT32_MAX;
    return (uint32_t)id;
}

static void take_thread(struct event_decoder *decoder)
{
    decoder->process = take_id(decoder, SECTION_THREADS);
    decoder->thread = take_id(decoder, SECTION_THREADS);
    decoder->predictor = &decoder->prediction->predictors[decoder->thread % PREDICTORS];
}

static inline unsigned take_operation(struct event_decoder *decoder)
{
    return take_byte(&decoder->columns[SECTION_OPERATIONS]);
}

static inline void set_style(struct event *event, uint16_t style)
{
    event->call = (uint8_t)style < CALL_COUNT ? (uint8_t)style : CALL_NONE;
    event->flags = (uint8_t)(style >> 8);
}

static const struct shape *take_new_shape(struct event_decoder *decoder)
{
    struct prediction *prediction = decoder->prediction;
    uint32_t stack = prediction->newest_stack +
                     (uint32_t)unzigzag(take_number(&decoder->columns[SECTION_STACKS]));
    uint64_t size = take_number(&decoder->columns[SECTION_SIZES]);
    uint16_t style = (uint16_t)take_number(&decoder->columns[SECTION_STYLES]);
    prediction->newest_stack = MAX(prediction->newest_stack, stack);

    struct shape *shape = &prediction->shapes[shape_slot(stack, size)];
    *shape = shape_of(stack, size, style);
    return shape;
}

static inline uint64_t take_logged_address(struct event_decoder *decoder, unsigned bin)
{
    struct release_log *log = release_log(decoder->prediction, bin);
    log->last_taken += (uint32_t)unzigzag(take_number(&decoder->columns[SECTION_LOG_STEPS]));
    return log->addresses[log->last_taken % RELEASE_LOG_SIZE];
}

static inline uint64_t take_other_address(struct event_decoder *decoder, unsigned bin,
                                          enum address_guess guess)
{
    struct thread_predictor *predictor = decoder->predictor;
    switch (guess) {
    case ADDRESS_LOGGED:
        return take_logged_address(decoder, bin);
    case ADDRESS_SPILLED:
        return past_block(decoder->prediction, predictor->bins[bin].spilled)->address;
    case ADDRESS_RESUMED:
        return predictor->resumed_address;
    case ADDRESS_RELEASED:
        return predictor->released_address;
    case ADDRESS_REUSED:
        predictor->last_reused +=
            (uint32_t)unzigzag(take_number(&decoder->columns[SECTION_REUSES]));
        return past_block(decoder->prediction, predictor->last_reused)->address;
    default:
        return predictor->next_address +
               unzigzag(take_number(&decoder->columns[SECTION_ADDRESSES])) *
                   (guess == ADDRESS_ALIGNED ? ALIGNMENT : 1);
    }
}

static HOT_INLINE void take_acquisition(struct event_decoder *decoder, unsigned operation,
                                        struct event *event)
{
    struct prediction *prediction = decoder->prediction;
    struct thread_predictor *predictor = decoder->predictor;
    const struct shape *shape =
        G_LIKELY(operation < OP_ACQUIRE_NEW || operation == OP_ACQUIRE_LOGGED)
            ? &prediction->shapes[take_pair(&decoder->columns[SECTION_SHAPES])]
            : take_new_shape(decoder);
    const struct bin *bin = &predictor->bins[shape->bin];
    enum address_guess guess =
        operation < OP_RELEASE_AGE ? operation % ADDRESS_GUESSES : ADDRESS_LOGGED;
    uint64_t address;
    if (guess == ADDRESS_CACHED) {
        if (G_UNLIKELY(!bin->count)) {
            decoder->invalid = true;
            return;
        }
        address = bin->cached[bin->count - 1];
    } else {
        address = guess == ADDRESS_NEXT ? predictor->next_address
                                        : take_other_address(decoder, shape->bin, guess);
    }
    learn_acquisition(prediction, predictor, shape, address, guess);
    event->block.address = address;
    event->block.size = shape->size;
    event->stack = shape->stack;
    set_style(event, shape->style);
}

static inline bool is_acquisition(unsigned operation)
{
    return operation < OP_RELEASE_AGE || operation == OP_ACQUIRE_LOGGED ||
           operation == OP_ACQUIRE_LOGGED_NEW;
}

static inline bool is_release(unsigned operation)
{
    return operation >= OP_RELEASE_AGE && operation <= OP_RELEASE_ADDRESS;
}

/* Leaves the address in the predictor. Returns the block's serial number, or 0 if it has none. */
static HOT_INLINE uint32_t take_release(struct event_decoder *decoder, unsigned operation)
{
    struct prediction *prediction = decoder->prediction;
    struct byte_cursor *releases = &decoder->columns[SECTION_RELEASES];
    struct thread_predictor *predictor = decoder->predictor;
    uint32_t serial;
    if (operation < OP_RELEASE_STEP) {
        serial = prediction->serial - (operation - OP_RELEASE_AGE);
    } else if (operation < OP_RELEASE_LONG_AGE) {
        serial = predictor->far_release += (uint32_t)unzigzag(operation - OP_RELEASE_STEP);
    } else if (operation == OP_RELEASE_LONG_AGE) {
        serial = predictor->far_release = prediction->serial - (uint32_t)take_number(releases);
    } else if (operation == OP_RELEASE_LONG_STEP) {
        serial = predictor->far_release += (uint32_t)unzigzag(take_number(releases));
    } else {
        predictor->released_address += unzigzag(take_number(releases));
        return 0;
    }
    predictor->released_address = past_block(prediction, serial)->address;
    return serial;
}

static HOT_INLINE void take_free(struct event_decoder *decoder, unsigned operation, bool restyled,
                                 struct event *event)
{
    struct prediction *prediction = decoder->prediction;
    struct thread_predictor *predictor = decoder->predictor;
    uint32_t serial = take_release(decoder, operation);
    uint16_t *style = &prediction->release_styles[past_block(prediction, serial)->call];
    if (restyled)
        *style = (uint16_t)take_number(&decoder->columns[SECTION_STYLES]);
    if (serial)
        learn_release(prediction, predictor, serial);
    event->block.address = predictor->released_address;
    event->kind = EVENT_FREE;
    set_style(event, *style);
}

static bool take_restyled_free(struct event_decoder *decoder, struct event *event)
{
    unsigned release = take_operation(decoder);
    if (is_release(release))
        take_free(decoder, release, true, event);
    return is_release(release);
}

static bool take_realloc(struct event_decoder *decoder, struct event *event)
{
    unsigned release = take_operation(decoder);
    unsigned acquisition = take_operation(decoder);
    if (!is_release(release) || !is_acquisition(acquisition))
        return false;
    uint32_t serial = take_release(decoder, release);
    event->kind = EVENT_REALLOC;
    event->block.old_address = decoder->predictor->released_address;
    take_acquisition(decoder, acquisition, event);
    if (serial && event->block.address != event->block.old_address)
        learn_release(decoder->prediction, decoder->predictor, serial);
    return true;
}

static void take_generic(struct event_decoder *decoder, struct event *event)
{
    struct byte_cursor *generic = &decoder->columns[SECTION_GENERIC];
    event->kind = (uint8_t)take_byte(generic);
    set_style(event, (uint16_t)take_number(generic));
    event->stack = take_id(decoder, SECTION_GENERIC);
    for (size_t i = 0; i < G_N_ELEMENTS(event->words); i++)
        event->words[i] = take_number(generic);
}

static __attribute__((noinline)) bool take_uncommon_event(struct event_decoder *decoder,
                                                          unsigned operation, struct event *event)
{
    if (operation == OP_REALLOC)
        return take_realloc(decoder, event);
    if (operation == OP_RESTYLED_FREE)
        return take_restyled_free(decoder, event);
    if (operation == OP_GENERIC)
        take_generic(decoder, event);
    return operation == OP_GENERIC;
}

static inline bool take_event(struct event_decoder *decoder, struct event *event)
{
    unsigned operation = take_operation(decoder);
    if (G_UNLIKELY(operation == OP_THREAD)) {
        take_thread(decoder);
        operation = take_operation(decoder);
    }
    if (G_UNLIKELY(!decoder->predictor))
        return false;

    *event = (struct event){
        .kind = EVENT_ALLOC,
        .process = decoder->process,
        .thread = decoder->thread,
    };
    if (is_acquisition(operation))
        take_acquisition(decoder, operation, event);
    else if (G_LIKELY(is_release(operation)))
        take_free(decoder, operation, false, event);
    else if (!take_uncommon_event(decoder, operation, event))
        return false;

    if (G_UNLIKELY(event->flags & EVENT_TIMED))
        event->duration_ns = (uint32_t)take_number(&decoder->columns[SECTION_DURATIONS]);
    return !decoder->invalid;
}

/* Returns how many of the events have a valid time. */
static size_t take_times(struct event_decoder *decoder, struct event *events, size_t count)
{
    struct byte_cursor *short_steps = &decoder->columns[SECTION_TIMES];
    struct byte_cursor *units = &decoder->columns[SECTION_TIME_UNITS];
    count = MIN(count, MIN(cursor_left(short_steps), cursor_left(units)));
    const uint8_t *next_steps = take_bytes(short_steps, count).at;
    const uint8_t *next_units = take_bytes(units, count).at;

    struct time_prediction times = decoder->prediction->times;
    uint64_t last_ns = decoder->last_time_ns;
    for (size_t i = 0; i < count; i++) {
        uint64_t steps = next_steps[i];
        if (G_UNLIKELY(steps == LONG_TIME)) {
            if (!cursor_left(&decoder->columns[SECTION_LONG_TIMES]))
                return i;
            steps += take_number(&decoder->columns[SECTION_LONG_TIMES]);
        }
        learn_time(&times, steps, (int8_t)next_units[i] - TIME_STEP_NS / 2);
        if (G_UNLIKELY(times.time_ns < last_ns))
            return i;
        events[i].time_ns = last_ns = times.time_ns;
    }
    decoder->prediction->times = times;
    decoder->last_time_ns = last_ns;
    return count;
}

size_t event_decoder_read(struct event_decoder *decoder, struct event *events, size_t count)
{
    struct event *event = events;
    while (event < events + count && take_event(decoder, event))
        event++;
    return take_times(decoder, events, (size_t)(event - events));
}
