#include "preload/events/write.h"

_Atomic(libtrace_clock *) program_clock;

static bool fill_in_names(struct ring_general_record *record, const struct user_event *event)
{
    uint64_t *words = record->words;
    if (event->name && !(words[USER_WORD_NAME] = name_in_ring(event->name)))
        return false;
    return !event->values || (words[USER_WORD_TYPE] = name_in_ring(event->values->type));
}

static void write_record(struct lane *lane, struct ring_general_record *record,
                         const struct user_event *event)
{
    size_t size = event->values ? event->values->size : event->size;
    uint8_t *at =
        fill_in_names(record, event) ? ring_lane_begin(&lane->writer, record, size) : NULL;
    if (!at) {
        ring_lane_count_loss(&lane->writer);
        return;
    }
    if (event->values)
        values_put(at, event->values);
    else if (size)
        memcpy(at, event->bytes, size);
    ring_lane_end(&lane->writer, record, at, size);
}

void user_event_write(const struct user_event *event)
{
    if (is_known_to_be_paused())
        return;
    struct ring_general_record record = {
        .kind = RING_USER_EVENT,
        .words =
            {
                [USER_WORD_KIND] = event->kind,
                [USER_WORD_FIRST] = event->first,
                [USER_WORD_SECOND] = event->second,
                [USER_WORD_TYPE] = event->turn,
            },
    };
    /* Outside the lane, since the program's clock may allocate. */
    libtrace_clock *read_clock = program_clock;
    if (read_clock) {
        record.words[USER_WORD_KIND] |= USER_HAS_CLOCK;
        record.words[USER_WORD_CLOCK] = read_clock();
    }

    struct lane *lane = lane_enter();
    if (!lane) {
        count_laneless_event();
        return;
    }
    enum trace_mode mode = current_mode(lane);
    if (mode != MODE_PAUSED) {
        if (event->origin)
            record.stack = stack_for_mode(lane, event->origin, mode);
        write_record(lane, &record, event);
    }
    lane_leave(lane);
}

/* False if it has done nothing. */
static bool write_in_short_form(enum user_event_kind kind, libtrace_event event, uint64_t value)
{
    struct lane *lane = lane_enter();
    if (!lane)
        return false;
    /* In either form, a name goes into the ring before its counter changes. */
    ring_ref entry = current_mode(lane) == MODE_PAUSED ? 0 : name_in_ring(registered_name(event));
    if (program_clock)
        entry = 0;
    if (entry && kind == USER_COUNTER_ADD)
        ring_lane_write_addition(&lane->writer, entry, total_of(event), value);
    else if (entry)
        ring_lane_write_short_record(&lane->writer,
                                     (struct ring_short_record){kind, entry, value, 0});
    lane_leave(lane);
    return entry != 0;
}

void write_short_record(enum user_event_kind kind, libtrace_event event, uint64_t value)
{
    if (write_in_short_form(kind, event, value))
        return;
    struct user_event general = {.kind = kind, .name = registered_name(event), .first = value};
    if (kind == USER_COUNTER_ADD) {
        general.first = atomic_fetch_add(total_of(event), value) + value;
        general.second = value;
    }
    user_event_write(&general);
}

void close_gate(void)
{
    struct libtrace_gate_ *gate = &process->gate;
    const struct ring_lane *lane = &this_thread.lane->writer;
    uint32_t word = lane->mode_word;
    int32_t count = (int32_t)names_registered;
    /* A signal handler may have announced another mode since. */
    if (ring_mode_in(word) != MODE_PAUSED || !count)
        return;
    __atomic_store_n(&gate->stamp, lane->stamp, __ATOMIC_RELAXED);
    __atomic_store_n(&gate->cells, registry->cells, __ATOMIC_RELAXED);
    __atomic_store_n(&gate->paused_word, word, __ATOMIC_RELAXED);
    /* A thread that sees either of these must see what is stored above. */
    __atomic_store_n(&gate->cell_count, count, __ATOMIC_RELEASE);
    __atomic_store_n(&gate->mode_word, (const uint32_t *)&process->ring.header->mode_word,
                     __ATOMIC_RELEASE);
}
