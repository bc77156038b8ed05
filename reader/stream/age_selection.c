#include "reader/stream/age_selection.h"

#include "reader/base/containers.h"
#include "reader/model/payload.h"
#include "reader/stream/live_blocks.h"

enum { FEWEST_TO_COMPACT = 4096 };

struct waiting {
    struct event event; /* it owns its payload */
    uint64_t birth_ns;  /* of its block, while that is undecided; else NOT_A_BIRTH */
};

#define NOT_A_BIRTH UINT64_MAX

struct process_blocks {
    struct live_blocks undecided; /* each has its index in the queue as its `size` */
    struct live_blocks samples;   /* a ring lists them again after a loss, without their ages */
};

struct age_selection {
    struct filter *filter;
    GArray *queue; /* struct waiting, from `head` on */
    unsigned head;
    unsigned spent;      /* entries that compacting may remove */
    GArray *processes;   /* struct process_blocks, by id; without tables unless it runs */
    GArray *ready;       /* struct event */
    GPtrArray *payloads; /* of those */
};

static struct waiting *waiting_at(const struct age_selection *selection, uint64_t index)
{
    return &g_array_index(selection->queue, struct waiting, index);
}

static struct process_blocks *blocks_of(struct age_selection *selection, uint32_t process)
{
    struct process_blocks *blocks =
        array_slot(selection->processes, struct process_blocks, process);
    if (!blocks->undecided.buckets) {
        live_blocks_init(&blocks->undecided);
        live_blocks_init(&blocks->samples);
    }
    return blocks;
}

static void clear_blocks(void *data)
{
    struct process_blocks *blocks = data;
    live_blocks_clear(&blocks->undecided);
    live_blocks_clear(&blocks->samples);
}

static bool is_old(const struct age_selection *selection, const struct waiting *birth,
                   uint64_t now_ns)
{
    return now_ns >= birth->birth_ns &&
           now_ns - birth->birth_ns >= selection->filter->settings.older_than_ns;
}

/* An allocation without a block still comes between its thread's others; see step.h. */
static bool is_placeholder(const struct event *event)
{
    return event->kind == EVENT_ALLOC && !event->block.address;
}

static void take_out_birth(struct age_selection *selection, struct event *event)
{
    if (event->kind == EVENT_REALLOC && event->block.old_address) {
        event_keep_half(event, EVENT_FREE);
        return;
    }
    event->kind = EVENT_ALLOC;
    event->block.address = 0;
    selection->spent++;
}

/* Decides on the block as of `now_ns`, if it is undecided. False if it was too young. */
static bool decide(struct age_selection *selection, uint32_t process, uint64_t address,
                   uint64_t now_ns)
{
    struct block block;
    if (!live_blocks_take(&blocks_of(selection, process)->undecided, address, &block))
        return true;
    struct waiting *birth = waiting_at(selection, block.size);
    bool wanted = is_old(selection, birth, now_ns);
    birth->birth_ns = NOT_A_BIRTH;
    if (!wanted)
        take_out_birth(selection, &birth->event);
    return wanted;
}

/* For when the frees of a process's blocks will not be seen, but perhaps those of its samples. */
static void decide_all(struct age_selection *selection, uint32_t process, uint64_t now_ns,
                       bool spares_samples)
{
    const struct live_blocks *table = &blocks_of(selection, process)->undecided;
    for (size_t i = 0; i < table->entry_count; i++)
        if (table->entries[i].address && !(spares_samples && table->entries[i].sample_level))
            decide(selection, process, table->entries[i].address, now_ns);
}

static void note_undecided(struct age_selection *selection, const struct event *event,
                           unsigned index)
{
    *live_blocks_claim(&blocks_of(selection, event->process)->undecided, event->block.address) =
        (struct block){
            .address = event->block.address,
            .size = index,
            .sample_level = event_sample_level(event),
        };
}

/* Returns when the block was allocated, as far as that is known. */
static uint64_t take_birth(struct age_selection *selection, const struct event *event)
{
    decide(selection, event->process, event->block.address,
           event->time_ns); /* if it was freed unseen */
    note_undecided(selection, event, selection->queue->len);
    if (!event_sample_level(event))
        return event->time_ns;
    struct block *sample =
        live_blocks_claim(&blocks_of(selection, event->process)->samples, event->block.address);
    if (event->kind != EVENT_LIVE_SAMPLE || !sample->address || sample->stack != event->stack)
        *sample = (struct block){
            .address = event->block.address, .time_ns = event->time_ns, .stack = event->stack};
    return sample->time_ns;
}

/* Whether the block lived long enough. */
static bool take_death(struct age_selection *selection, const struct event *event, uint64_t address)
{
    struct block sample;
    live_blocks_take(&blocks_of(selection, event->process)->samples, address, &sample);
    return decide(selection, event->process, address, event->time_ns);
}

static void add_event(struct age_selection *selection, struct event event)
{
    if (event.kind == EVENT_FREE && !take_death(selection, &event, event.block.address))
        return;
    if (event.kind == EVENT_REALLOC && !take_death(selection, &event, event.block.old_address))
        event_keep_half(&event, EVENT_ALLOC);

    uint64_t birth_ns = NOT_A_BIRTH;
    if (event_is(&event, ALLOCATES) || event.kind == EVENT_LIVE_SAMPLE) {
        birth_ns = event.block.address ? take_birth(selection, &event) : NOT_A_BIRTH;
    } else if (event_is(&event, ENDS_PROCESS)) {
        decide_all(selection, event.process, event.time_ns, false);
        clear_blocks(blocks_of(selection, event.process));
    } else if ((event.kind == EVENT_MODE && !mode_has_every_call(event.mode.mode)) ||
               (event.kind == EVENT_LOST && event.lost.count)) {
        decide_all(selection, event.process, event.time_ns, true);
    } else if (event_is_user_event(&event)) {
        event.payload = payload_copy(event.payload);
    }
    g_array_append_vals(selection->queue, (&(struct waiting){event, birth_ns}), 1);
}

/* Of a thread's placeholders that follow each other, one is enough. */
static void compact(struct age_selection *selection)
{
    g_autofree bool *after_placeholder = g_new0(bool, selection->filter->trace->threads->len);
    unsigned count = 0;
    for (unsigned i = selection->head; i < selection->queue->len; i++) {
        struct waiting waiting = *waiting_at(selection, i);
        bool *follows = &after_placeholder[waiting.event.thread];
        if (*follows && is_placeholder(&waiting.event))
            continue;
        *follows = is_placeholder(&waiting.event);
        if (waiting.birth_ns != NOT_A_BIRTH)
            note_undecided(selection, &waiting.event, count);
        *waiting_at(selection, count++) = waiting;
    }
    g_array_set_size(selection->queue, count);
    selection->head = selection->spent = 0;
}

void age_selection_add(struct age_selection *selection, const struct event *events, size_t count)
{
    if (selection->head + selection->spent > selection->queue->len / 2 + FEWEST_TO_COMPACT)
        compact(selection);
    for (size_t i = 0; i < count; i++)
        add_event(selection, events[i]);
}

void age_selection_end(struct age_selection *selection)
{
    for (uint32_t process = 0; process < selection->processes->len; process++)
        if (g_array_index(selection->processes, struct process_blocks, process).undecided.buckets)
            decide_all(selection, process, 0, false);
}

const GArray *age_selection_take(struct age_selection *selection, uint64_t now_ns)
{
    g_array_set_size(selection->ready, 0);
    g_ptr_array_set_size(selection->payloads, 0);
    for (; selection->head < selection->queue->len; selection->head++) {
        const struct waiting *next = waiting_at(selection, selection->head);
        const struct event *event = &next->event;
        if (next->birth_ns != NOT_A_BIRTH) {
            if (!is_old(selection, next, now_ns))
                break;
            decide(selection, event->process, event->block.address, now_ns);
        }
        if (event_is_user_event(event))
            g_ptr_array_add(selection->payloads, (void *)event->payload);
        g_array_append_vals(selection->ready, event, 1);
    }
    return selection->ready;
}

uint64_t age_selection_waiting_since(const struct age_selection *selection)
{
    bool any_waits = selection->head < selection->queue->len;
    return any_waits ? waiting_at(selection, selection->head)->event.time_ns : UINT64_MAX;
}

static void free_waiting_payloads(void *selection)
{
    age_selection_take(selection, UINT64_MAX);
}

struct age_selection *age_selection_new(struct owner *owner, struct filter *filter)
{
    struct age_selection *selection = owned_new(owner, struct age_selection);
    *selection = (struct age_selection){
        .filter = filter,
        .queue = owned_array(owner, sizeof(struct waiting)),
        .processes = owned_array(owner, sizeof(struct process_blocks)),
        .ready = owned_array(owner, sizeof(struct event)),
        .payloads = owned_pointers(owner, g_free),
    };
    g_array_set_clear_func(selection->processes, clear_blocks);
    return own(owner, selection, free_waiting_payloads);
}
