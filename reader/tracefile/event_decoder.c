#include "reader/tracefile/event_decoder.h"

#include "reader/tracefile/prediction.h"

struct event_decoder {
    struct trace *trace;
    const struct file_ids *ids;
    struct byte_cursor columns[SECTION_COUNT];
    bool invalid;
    struct prediction *prediction;
    struct lane *lane;        /* NULL until the file has named a thread */
    uint32_t process, thread; /* the trace's ids */
    uint64_t last_time_ns;
};

struct event_decoder *event_decoder_new(struct trace *trace, const struct file_ids *ids)
{
    struct event_decoder *decoder = g_new0(struct event_decoder, 1);
    decoder->trace = trace;
    decoder->ids = ids;
    return decoder;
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
        decoder->lane = NULL;
    }
}

static void take_thread(struct event_decoder *decoder)
{
    uint64_t process = take_number(&decoder->columns[SECTION_THREADS]);
    uint64_t thread = take_number(&decoder->columns[SECTION_THREADS]);
    decoder->lane = &decoder->prediction->lanes[thread % LANES];
    if (!translate_id(decoder->ids->processes, process, &decoder->process) ||
        !translate_id(decoder->ids->threads, thread, &decoder->thread) ||
        trace_thread(decoder->trace, decoder->thread)->process != decoder->process)
        decoder->invalid = true;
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

static uint32_t translate_stack(struct event_decoder *decoder, uint64_t file_stack)
{
    uint32_t stack = NO_STACK;
    decoder->invalid |= !translate_id(decoder->ids->stacks, file_stack, &stack);
    return stack;
}

/* Here, a shape holds the trace's id of its stack. */
static const struct shape *take_new_shape(struct event_decoder *decoder)
{
    struct prediction *prediction = decoder->prediction;
    uint32_t stack = prediction->newest_stack +
                     (uint32_t)unzigzag(take_number(&decoder->columns[SECTION_STACKS]));
    uint64_t size = take_number(&decoder->columns[SECTION_SIZES]);
    uint16_t style = (uint16_t)take_number(&decoder->columns[SECTION_STYLES]);
    prediction->newest_stack = MAX(prediction->newest_stack, stack);

    struct shape *shape = &prediction->shapes[shape_slot(stack, size)];
    *shape = shape_of(translate_stack(decoder, stack), size, style);
    return shape;
}

static inline uint64_t take_other_address(struct event_decoder *decoder, const struct bin *bin,
                                          enum address_guess guess)
{
    struct lane *lane = decoder->lane;
    switch (guess) {
    case ADDRESS_SPILLED:
        return past_block(decoder->prediction, bin->spilled)->address;
    case ADDRESS_RESUMED:
        return lane->resumed_address;
    case ADDRESS_RELEASED:
        return lane->released_address;
    case ADDRESS_REUSED:
        lane->last_reused += (uint32_t)unzigzag(take_number(&decoder->columns[SECTION_REUSES]));
        return past_block(decoder->prediction, lane->last_reused)->address;
    default:
        return lane->next_address + unzigzag(take_number(&decoder->columns[SECTION_ADDRESSES])) *
                                        (guess == ADDRESS_ALIGNED ? ALIGNMENT : 1);
    }
}

static HOT_INLINE void take_acquisition(struct event_decoder *decoder, unsigned operation,
                                        struct event *event)
{
    struct prediction *prediction = decoder->prediction;
    struct lane *lane = decoder->lane;
    const struct shape *shape =
        G_LIKELY(operation < OP_ACQUIRE_NEW)
            ? &prediction->shapes[take_pair(&decoder->columns[SECTION_SHAPES])]
            : take_new_shape(decoder);
    const struct bin *bin = &lane->bins[shape->bin];
    enum address_guess guess = operation % ADDRESS_GUESSES;
    uint64_t address;
    if (guess == ADDRESS_CACHED) {
        if (G_UNLIKELY(!bin->count)) {
            decoder->invalid = true;
            return;
        }
        address = bin->cached[bin->count - 1];
    } else {
        address =
            guess == ADDRESS_NEXT ? lane->next_address : take_other_address(decoder, bin, guess);
    }
    learn_acquisition(prediction, lane, shape, address, guess);
    event->block.address = address;
    event->block.size = shape->size;
    event->stack = shape->stack;
    set_style(event, shape->style);
}

static inline bool is_release(unsigned operation)
{
    return operation >= OP_RELEASE_AGE && operation <= OP_RELEASE_ADDRESS;
}

/* Leaves the address in the lane. Returns the block's serial number, or 0 if it has none. */
static HOT_INLINE uint32_t take_release(struct event_decoder *decoder, unsigned operation)
{
    struct prediction *prediction = decoder->prediction;
    struct byte_cursor *releases = &decoder->columns[SECTION_RELEASES];
    struct lane *lane = decoder->lane;
    uint32_t serial;
    if (operation < OP_RELEASE_STEP) {
        serial = prediction->serial - (operation - OP_RELEASE_AGE);
    } else if (operation < OP_RELEASE_LONG_AGE) {
        serial = lane->far_release += (uint32_t)unzigzag(operation - OP_RELEASE_STEP);
    } else if (operation == OP_RELEASE_LONG_AGE) {
        serial = lane->far_release = prediction->serial - (uint32_t)take_number(releases);
    } else if (operation == OP_RELEASE_LONG_STEP) {
        serial = lane->far_release += (uint32_t)unzigzag(take_number(releases));
    } else {
        lane->released_address += unzigzag(take_number(releases));
        return 0;
    }
    lane->released_address = past_block(prediction, serial)->address;
    return serial;
}

static HOT_INLINE void take_free(struct event_decoder *decoder, unsigned operation, bool restyled,
                                 struct event *event)
{
    struct prediction *prediction = decoder->prediction;
    struct lane *lane = decoder->lane;
    uint32_t serial = take_release(decoder, operation);
    uint16_t *style = &prediction->release_styles[past_block(prediction, serial)->call];
    if (restyled)
        *style = (uint16_t)take_number(&decoder->columns[SECTION_STYLES]);
    if (serial)
        learn_release(prediction, lane, serial);
    event->block.address = lane->released_address;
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
    if (!is_release(release) || acquisition >= OP_RELEASE_AGE)
        return false;
    uint32_t serial = take_release(decoder, release);
    event->kind = EVENT_REALLOC;
    event->block.old_address = decoder->lane->released_address;
    take_acquisition(decoder, acquisition, event);
    if (serial && event->block.address != event->block.old_address)
        learn_release(decoder->prediction, decoder->lane, serial);
    return true;
}

static void take_generic(struct event_decoder *decoder, struct event *event)
{
    struct byte_cursor *generic = &decoder->columns[SECTION_GENERIC];
    event->kind = (uint8_t)take_byte(generic);
    set_style(event, (uint16_t)take_number(generic));
    event->stack = translate_stack(decoder, take_number(generic));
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
    if (G_UNLIKELY(!decoder->lane))
        return false;

    *event = (struct event){
        .kind = EVENT_ALLOC,
        .process = decoder->process,
        .thread = decoder->thread,
    };
    if (operation < OP_RELEASE_AGE)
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

    uint64_t time_ns = decoder->prediction->time_ns;
    uint64_t last_ns = decoder->last_time_ns;
    for (size_t i = 0; i < count; i++) {
        uint64_t steps = next_steps[i];
        if (G_UNLIKELY(steps == LONG_TIME)) {
            if (!cursor_left(&decoder->columns[SECTION_LONG_TIMES]))
                return i;
            steps += take_number(&decoder->columns[SECTION_LONG_TIMES]);
        }
        time_ns += steps * TIME_STEP_NS + next_units[i] - TIME_STEP_NS / 2;
        if (G_UNLIKELY(time_ns < last_ns))
            return i;
        events[i].time_ns = last_ns = time_ns;
    }
    decoder->prediction->time_ns = time_ns;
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
