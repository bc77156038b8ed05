#include "reader/tracefile/event_decoder.h"

#include "reader/tracefile/prediction.h"

enum { NO_STYLE = -1 };

struct event_decoder {
    struct trace *trace;
    const struct file_ids *ids;
    struct byte_cursor columns[SECTION_COUNT];
    bool invalid;
    struct prediction *prediction;
    struct lane *lane;        /* NULL until the file has named a thread */
    uint32_t process, thread; /* the trace's ids */
    int32_t given_style;      /* from OP_STYLE, or NO_STYLE */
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
        decoder->given_style = NO_STYLE;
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

/* The next operation that is not OP_STYLE. */
static inline unsigned take_operation(struct event_decoder *decoder)
{
    unsigned operation = take_byte(&decoder->columns[SECTION_OPERATIONS]);
    if (G_LIKELY(operation != OP_STYLE))
        return operation;
    decoder->given_style = (uint16_t)take_number(&decoder->columns[SECTION_STYLES]);
    return take_byte(&decoder->columns[SECTION_OPERATIONS]);
}

static inline void set_style(struct event *event, uint16_t style)
{
    event->call = (uint8_t)style;
    event->flags = (uint8_t)(style >> 8);
}

static inline void take_style(struct event_decoder *decoder, uint16_t *expected,
                              struct event *event)
{
    if (G_UNLIKELY(decoder->given_style != NO_STYLE)) {
        *expected = (uint16_t)decoder->given_style;
        decoder->given_style = NO_STYLE;
    }
    set_style(event, *expected);
    if (event->flags & EVENT_TIMED)
        event->duration_ns = (uint32_t)take_number(&decoder->columns[SECTION_DURATIONS]);
}

static inline uint32_t take_stack(struct event_decoder *decoder, enum stack_guess guess)
{
    struct prediction *prediction = decoder->prediction;
    const struct successors *expected = expected_stacks(prediction, decoder->lane);
    if (guess <= STACK_SECOND)
        return guess == STACK_FIRST ? expected->first : expected->second;
    if (guess == STACK_NEW)
        return prediction->newest_stack +
               (uint32_t)take_number(&decoder->columns[SECTION_NEW_STACKS]);
    return (uint32_t)take_number(&decoder->columns[SECTION_STACKS]);
}

static inline uint64_t take_size(struct event_decoder *decoder, const struct site *site,
                                 enum size_guess guess)
{
    if (guess == SIZE_GIVEN)
        return take_number(&decoder->columns[SECTION_SIZES]);
    return guess == SIZE_FIRST ? site->size : site->other_size;
}

static inline uint64_t take_address(struct event_decoder *decoder, uint64_t size,
                                    enum address_guess guess)
{
    const struct lane *lane = decoder->lane;
    if (guess == ADDRESS_CACHED)
        return cached_address(decoder->prediction, &lane->bins[bin_of(size)]);
    if (guess == ADDRESS_NEXT)
        return lane->next_address;
    if (guess == ADDRESS_SPILLED)
        return spilled_address(decoder->prediction, &lane->bins[bin_of(size)]);
    if (guess == ADDRESS_RELEASED)
        return lane->released_address;
    uint64_t distance = unzigzag(take_number(&decoder->columns[SECTION_ADDRESSES]));
    return lane->next_address + distance * (guess == ADDRESS_ALIGNED ? ALIGNMENT : 1);
}

/* Returns the event's mark, for pace_of(). */
static inline uint32_t take_acquisition(struct event_decoder *decoder, unsigned operation,
                                        struct event *event)
{
    struct prediction *prediction = decoder->prediction;
    unsigned guesses = operation - OP_ACQUIRE;
    enum address_guess address = guesses / STACK_GUESSES / SIZE_GUESSES;
    event->stack = take_stack(decoder, guesses % STACK_GUESSES);
    struct site *site = site_of(prediction, event->stack);
    event->block.size = take_size(decoder, site, guesses / STACK_GUESSES % SIZE_GUESSES);
    event->block.address = take_address(decoder, event->block.size, address);
    take_style(decoder, &site->style, event);

    learn_stack(prediction, decoder->lane, event->stack);
    learn_size(site, event->block.size);
    learn_acquisition(prediction, decoder->lane, event, address);
    return event->stack * 2;
}

static inline bool is_release(unsigned operation)
{
    return operation >= OP_RELEASE_AGE && operation <= OP_RELEASE_ADDRESS;
}

/* Leaves the address in the lane. Returns the block's serial number, or 0 if it has none. */
static inline uint32_t take_release(struct event_decoder *decoder, unsigned operation)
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
        lane->released_address += unzigzag(take_number(&decoder->columns[SECTION_ADDRESSES]));
        return 0;
    }
    lane->released_address = past_block(prediction, serial)->address;
    return serial;
}

static inline uint32_t take_free(struct event_decoder *decoder, unsigned operation,
                                 struct event *event)
{
    struct prediction *prediction = decoder->prediction;
    uint32_t serial = take_release(decoder, operation);
    const struct past_block *block = past_block(prediction, serial);
    event->kind = EVENT_FREE;
    event->block.address = decoder->lane->released_address;
    take_style(decoder, &prediction->release_styles[block->call], event);
    if (serial)
        learn_release(prediction, decoder->lane, serial);
    return block->site * 2U + 1;
}

static uint32_t take_realloc(struct event_decoder *decoder, struct event *event)
{
    unsigned release = take_operation(decoder);
    unsigned acquisition = take_operation(decoder);
    if (!is_release(release) || acquisition >= OP_RELEASE_AGE) {
        decoder->invalid = true;
        return 0;
    }
    uint32_t serial = take_release(decoder, release);
    event->kind = EVENT_REALLOC;
    event->block.old_address = decoder->lane->released_address;
    uint32_t mark = take_acquisition(decoder, acquisition, event);
    if (serial && event->block.address != event->block.old_address)
        learn_release(decoder->prediction, decoder->lane, serial);
    return mark;
}

static uint32_t take_generic(struct event_decoder *decoder, struct event *event)
{
    struct byte_cursor *generic = &decoder->columns[SECTION_GENERIC];
    event->kind = (uint8_t)take_byte(generic);
    set_style(event, (uint16_t)take_number(generic));
    event->stack = (uint32_t)take_number(generic);
    event->duration_ns = (uint32_t)take_number(generic);
    for (size_t i = 0; i < G_N_ELEMENTS(event->words); i++)
        event->words[i] = take_number(generic);
    return event->kind;
}

static inline uint64_t take_time(struct event_decoder *decoder, uint32_t mark)
{
    struct prediction *prediction = decoder->prediction;
    uint8_t *pace = pace_of(prediction, decoder->lane, mark);
    uint64_t steps = take_byte(&decoder->columns[time_column(*pace)]);
    learn_pace(pace, (unsigned)steps);
    if (steps == LONG_TIME)
        steps += take_number(&decoder->columns[SECTION_LONG_TIMES]);
    uint64_t units = take_byte(&decoder->columns[SECTION_TIME_UNITS]);
    return prediction->time_ns += steps * TIME_STEP_NS + units - TIME_STEP_NS / 2;
}

static inline bool take_event(struct event_decoder *decoder, struct event *event)
{
    unsigned operation = take_operation(decoder);
    if (operation == OP_THREAD) {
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
    uint32_t mark;
    if (operation < OP_RELEASE_AGE)
        mark = take_acquisition(decoder, operation, event);
    else if (is_release(operation))
        mark = take_free(decoder, operation, event);
    else if (operation == OP_REALLOC)
        mark = take_realloc(decoder, event);
    else if (operation == OP_GENERIC)
        mark = take_generic(decoder, event);
    else
        return false;

    event->time_ns = take_time(decoder, mark);
    if (G_UNLIKELY(event->time_ns < decoder->last_time_ns))
        return false;
    decoder->last_time_ns = event->time_ns;
    if (G_UNLIKELY(event->call >= CALL_COUNT))
        event->call = CALL_NONE;
    return translate_id(decoder->ids->stacks, event->stack, &event->stack) && !decoder->invalid;
}

size_t event_decoder_read(struct event_decoder *decoder, struct event *events, size_t count)
{
    size_t done = 0;
    while (done < count && take_event(decoder, &events[done]))
        done++;
    return done;
}
