#include "reader/sources/ocaml/domain_ring.h"

enum {
    LONGEST_MESSAGE = 1023,
    MOST_WAITING_WORDS = 1 << 22,
    /* Clocks of different processors may disagree a little. A longer step back is damage. */
    LONGEST_STEP_BACK_NS = 1000000,
};

#define LATEST_TIME_NS (UINT64_C(1) << 62)

void domain_ring_init(struct domain_ring *ring, const struct events_file *file, unsigned domain)
{
    *ring = (struct domain_ring){
        .ends = events_file_ring_ends(file, domain),
        .size = file->header.ring_words,
        .copied = g_array_new(false, false, sizeof(uint64_t)),
    };
    ring->words = events_file_ring(file, domain, &ring->present);
}

void domain_ring_clear(struct domain_ring *ring)
{
    g_array_unref(ring->copied);
}

/* 0 for the types that are skipped. */
static unsigned least_length(enum message_type type)
{
    switch (type) {
    case MESSAGE_LIFECYCLE:
    case MESSAGE_PHASE_BEGIN:
    case MESSAGE_PHASE_END:
    case MESSAGE_HISTOGRAM:
    case MESSAGE_USER_UNIT:
    case MESSAGE_USER_BEGIN:
    case MESSAGE_USER_END:
        return MESSAGE_HEAD_WORDS;
    case MESSAGE_COUNTER:
    case MESSAGE_USER_INT:
    case MESSAGE_USER_BYTES:
        return MESSAGE_HEAD_WORDS + 1;
    default:
        return 0;
    }
}

static bool is_valid(const struct domain_ring *ring, const struct message *message)
{
    enum message_type type = header_type(message->header);
    if (!least_length(type))
        return true;
    return header_length(message->header) >= least_length(type) &&
           message->time_ns <= LATEST_TIME_NS &&
           message->time_ns + LONGEST_STEP_BACK_NS >= ring->last_time_ns &&
           (type != MESSAGE_USER_BYTES || message_byte_count(message) >= 0);
}

static void skip_to(struct domain_ring *ring, uint64_t position)
{
    ring->has_gap = true;
    ring->gap_words += position - ring->position;
    ring->position = position;
    ring->last_header = 0;
}

/* Returns the message's length, or 0 if its header cannot be one. */
static unsigned copy_message(const struct domain_ring *ring, uint64_t *copy)
{
    uint64_t index = ring->position & (ring->size - 1);
    if (index >= ring->present)
        return 0;
    const volatile uint64_t *words = ring->words + index;
    copy[0] = words[0];
    unsigned length = header_length(copy[0]);
    if (length > ring->present - index)
        return 0;
    for (unsigned i = 1; i < length; i++)
        copy[i] = words[i];
    return length;
}

static void keep(struct domain_ring *ring, const struct message *message)
{
    if (ring->has_gap) {
        uint64_t gap[] = {header_of(MESSAGE_GAP, 3), message->time_ns, ring->gap_words};
        g_array_append_vals(ring->copied, gap, G_N_ELEMENTS(gap));
        ring->has_gap = false;
        ring->gap_words = 0;
    }
    g_array_append_vals(ring->copied, message, header_length(message->header));
    if (ring->numbering == NUMBERING_UNKNOWN)
        ring->numbering = numbering_shown_by(message->header, ring->last_header);
    ring->last_header = message->header;
    ring->last_time_ns = message->time_ns;
}

/* False if there is nothing more to copy. */
static bool copy_next(struct domain_ring *ring, uint64_t copy[LONGEST_MESSAGE])
{
    uint64_t tail = atomic_load_explicit(&ring->ends->tail, memory_order_acquire);
    /* A gap takes its time from the message after it, even if that is beyond the limit. */
    if (ring->position >= tail || (ring->position >= ring->limit && !ring->has_gap))
        return false;
    unsigned length = copy_message(ring, copy);

    /* The writer moves the head before it overwrites, so a copy is judged only if the head has not
     * passed it afterwards. Judged sooner, a mere lap would look like damage. */
    atomic_thread_fence(memory_order_acquire);
    uint64_t head = atomic_load_explicit(&ring->ends->head, memory_order_acquire);
    const struct message *message = (const struct message *)copy;
    if (head > ring->position && head <= ring->ends->tail) {
        skip_to(ring, head);
    } else if (head > ring->position || tail - ring->position > ring->size || !length ||
               length > tail - ring->position || !is_valid(ring, message)) {
        ring->damaged = true;
        ring->last_time_ns = 0;
        skip_to(ring, tail);
    } else {
        if (least_length(header_type(message->header)))
            keep(ring, message);
        ring->position += length;
    }
    return true;
}

static void fill(struct domain_ring *ring)
{
    if (ring->taken && ring->taken >= ring->copied->len / 2) {
        g_array_remove_range(ring->copied, 0, ring->taken);
        ring->taken = 0;
    }
    uint64_t copy[LONGEST_MESSAGE] = {0};
    while (ring->copied->len - ring->taken < MOST_WAITING_WORDS && copy_next(ring, copy))
        continue;
}

void domain_ring_refresh(struct domain_ring *ring)
{
    ring->limit = atomic_load_explicit(&ring->ends->tail, memory_order_acquire);
    fill(ring);
}

void domain_ring_restart(struct domain_ring *ring)
{
    ring->has_gap = ring->position != 0;
    ring->position = ring->limit = ring->last_header = 0;
}

const struct message *domain_ring_peek(struct domain_ring *ring)
{
    if (ring->taken == ring->copied->len)
        fill(ring);
    if (ring->taken == ring->copied->len)
        return NULL;
    return (const struct message *)&g_array_index(ring->copied, uint64_t, ring->taken);
}

void domain_ring_take(struct domain_ring *ring)
{
    ring->taken += header_length(g_array_index(ring->copied, uint64_t, ring->taken));
}
