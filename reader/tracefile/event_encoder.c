#include "reader/tracefile/event_encoder.h"

#include "reader/model/process.h"
#include "reader/tracefile/prediction.h"

enum {
    SERIAL_SLOTS = 1 << 22,
    MAX_EVENT_BYTES = 5 * NUMBER_MAX_BYTES, /* in any one column */
};

struct event_encoder {
    struct byte_buffer *columns;
    struct lane *lane;
    uint32_t process, thread;
    struct prediction prediction;
    /* The serial number of the block last seen at an address. Neighbours share cache lines here as
     * they do in the program, and a collision only loses a guess. */
    uint32_t serials[SERIAL_SLOTS];
};

struct event_encoder *event_encoder_new(void)
{
    struct event_encoder *encoder = g_new0(struct event_encoder, 1);
    encoder->process = encoder->thread = NO_ID;
    encoder->lane = encoder->prediction.lanes;
    return encoder;
}

void event_encoder_free(struct event_encoder *encoder)
{
    g_free(encoder);
}

static inline uint32_t *serial_slot(struct event_encoder *encoder, uint64_t address)
{
    return &encoder->serials[(address / 32 + scramble((uint32_t)(address >> 26))) % SERIAL_SLOTS];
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
    encoder->lane = &encoder->prediction.lanes[event->thread % LANES];
}

static inline void put_style(struct event_encoder *encoder, uint16_t *expected,
                             const struct event *event)
{
    if (G_UNLIKELY(*expected != style_of(event))) {
        *expected = style_of(event);
        put_operation(encoder, OP_STYLE);
        put_number(&encoder->columns[SECTION_STYLES], *expected);
    }
    if (event->flags & EVENT_TIMED)
        put_number(&encoder->columns[SECTION_DURATIONS], event->duration_ns);
}

static inline enum stack_guess put_stack(struct event_encoder *encoder, uint32_t stack)
{
    struct prediction *prediction = &encoder->prediction;
    const struct successors *expected = expected_stacks(prediction, encoder->lane);
    if (stack == expected->first)
        return STACK_FIRST;
    if (stack == expected->second)
        return STACK_SECOND;
    if (stack > prediction->newest_stack) {
        put_number(&encoder->columns[SECTION_NEW_STACKS], stack - prediction->newest_stack);
        return STACK_NEW;
    }
    put_number(&encoder->columns[SECTION_STACKS], stack);
    return STACK_GIVEN;
}

static inline enum size_guess put_size(struct event_encoder *encoder, const struct site *site,
                                       uint64_t size)
{
    if (size == site->size)
        return SIZE_FIRST;
    if (size == site->other_size)
        return SIZE_SECOND;
    put_number(&encoder->columns[SECTION_SIZES], size);
    return SIZE_GIVEN;
}

static inline enum address_guess put_address(struct event_encoder *encoder,
                                             const struct event *event)
{
    const struct lane *lane = encoder->lane;
    const struct bin *bin = &lane->bins[bin_of(event->block.size)];
    uint64_t address = event->block.address;
    if (address == cached_address(&encoder->prediction, bin))
        return ADDRESS_CACHED;
    if (address == lane->next_address)
        return ADDRESS_NEXT;
    if (address == spilled_address(&encoder->prediction, bin))
        return ADDRESS_SPILLED;
    if (address == lane->released_address)
        return ADDRESS_RELEASED;

    int64_t distance = (int64_t)(address - lane->next_address);
    bool aligned = distance % ALIGNMENT == 0;
    put_number(&encoder->columns[SECTION_ADDRESSES],
               zigzag((uint64_t)(aligned ? distance / ALIGNMENT : distance)));
    return aligned ? ADDRESS_ALIGNED : ADDRESS_GIVEN;
}

/* Returns the event's mark, for pace_of(). */
static inline uint32_t put_acquisition(struct event_encoder *encoder, const struct event *event)
{
    struct prediction *prediction = &encoder->prediction;
    struct site *site = site_of(prediction, event->stack);
    enum stack_guess stack = put_stack(encoder, event->stack);
    enum size_guess size = put_size(encoder, site, event->block.size);
    enum address_guess address = put_address(encoder, event);
    put_style(encoder, &site->style, event);
    put_operation(encoder, acquire_operation(stack, size, address));

    learn_stack(prediction, encoder->lane, event->stack);
    learn_size(site, event->block.size);
    learn_acquisition(prediction, encoder->lane, event, address);
    *serial_slot(encoder, event->block.address) = prediction->serial;
    return event->stack * 2;
}

/* The serial number of the block at `address`, or 0 if it is forgotten. */
static inline uint32_t find_serial(struct event_encoder *encoder, uint64_t address)
{
    uint32_t serial = *serial_slot(encoder, address);
    return past_block(&encoder->prediction, serial)->address == address ? serial : 0;
}

/* Names a block by its age, or by its distance from the last old block that was released. */
static inline void put_release(struct event_encoder *encoder, uint64_t address, uint32_t serial)
{
    struct lane *lane = encoder->lane;
    struct byte_buffer *releases = &encoder->columns[SECTION_RELEASES];
    uint32_t age = encoder->prediction.serial - serial;
    uint64_t step = zigzag((uint64_t)(int32_t)(serial - lane->far_release));
    if (!serial) {
        put_operation(encoder, OP_RELEASE_ADDRESS);
        put_number(&encoder->columns[SECTION_ADDRESSES], zigzag(address - lane->released_address));
    } else if (age < SHORT_AGES) {
        put_operation(encoder, OP_RELEASE_AGE + age);
    } else if (step < SHORT_STEPS) {
        put_operation(encoder, OP_RELEASE_STEP + (unsigned)step);
        lane->far_release = serial;
    } else {
        put_operation(encoder, age < step ? OP_RELEASE_LONG_AGE : OP_RELEASE_LONG_STEP);
        put_number(releases, MIN(age, step));
        lane->far_release = serial;
    }
    lane->released_address = address;
}

static inline uint32_t put_free(struct event_encoder *encoder, const struct event *event)
{
    struct prediction *prediction = &encoder->prediction;
    uint32_t serial = find_serial(encoder, event->block.address);
    const struct past_block *block = past_block(prediction, serial);
    put_style(encoder, &prediction->release_styles[block->call], event);
    put_release(encoder, event->block.address, serial);
    if (serial)
        learn_release(prediction, encoder->lane, serial);
    return block->site * 2U + 1;
}

static uint32_t put_realloc(struct event_encoder *encoder, const struct event *event)
{
    uint32_t serial = find_serial(encoder, event->block.old_address);
    put_operation(encoder, OP_REALLOC);
    put_release(encoder, event->block.old_address, serial);
    uint32_t mark = put_acquisition(encoder, event);
    if (serial && event->block.address != event->block.old_address)
        learn_release(&encoder->prediction, encoder->lane, serial);
    return mark;
}

static uint32_t put_generic(struct event_encoder *encoder, const struct event *event)
{
    struct byte_buffer *generic = &encoder->columns[SECTION_GENERIC];
    put_operation(encoder, OP_GENERIC);
    put_byte(generic, event->kind);
    put_number(generic, style_of(event));
    put_number(generic, event->stack);
    put_number(generic, event->duration_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(event->words); i++)
        put_number(generic, event->words[i]);
    return event->kind;
}

/* Many clocks tick in steps of about TIME_STEP_NS, which leaves the units nearly constant. */
static inline void put_time(struct event_encoder *encoder, uint64_t time_ns, uint32_t mark)
{
    struct prediction *prediction = &encoder->prediction;
    uint64_t rounded = time_ns - prediction->time_ns + TIME_STEP_NS / 2;
    uint64_t steps = rounded / TIME_STEP_NS;
    unsigned short_steps = (unsigned)MIN(steps, LONG_TIME);
    uint8_t *pace = pace_of(prediction, encoder->lane, mark);
    put_byte(&encoder->columns[time_column(*pace)], short_steps);
    put_byte(&encoder->columns[SECTION_TIME_UNITS], rounded % TIME_STEP_NS);
    if (steps >= LONG_TIME)
        put_number(&encoder->columns[SECTION_LONG_TIMES], steps - LONG_TIME);
    learn_pace(pace, short_steps);
    prediction->time_ns = time_ns;
}

/* The short forms leave out what is zero in every ordinary event of their kind. */
static inline uint32_t put_event(struct event_encoder *encoder, const struct event *event)
{
    if (G_UNLIKELY(event->duration_ns && !(event->flags & EVENT_TIMED)))
        return put_generic(encoder, event);
    if (event->kind == EVENT_ALLOC && !event->block.old_address)
        return put_acquisition(encoder, event);
    if (event->kind == EVENT_FREE && !(event->block.size | event->block.old_address | event->stack))
        return put_free(encoder, event);
    if (event->kind == EVENT_REALLOC)
        return put_realloc(encoder, event);
    return put_generic(encoder, event);
}

void event_encoder_add(struct event_encoder *encoder, struct chunk *chunk,
                       const struct event *events, size_t count)
{
    encoder->columns = chunk->sections;
    for (unsigned i = SECTION_OPERATIONS; i < SECTION_COUNT; i++)
        buffer_reserve(&chunk->sections[i], count * MAX_EVENT_BYTES);

    for (const struct event *event = events; event < events + count; event++) {
        if (event->thread != encoder->thread || event->process != encoder->process)
            put_thread(encoder, event);
        put_time(encoder, event->time_ns, put_event(encoder, event));
    }
}
