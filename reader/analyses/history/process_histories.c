#include "reader/analyses/history/process_histories.h"

#include "reader/base/containers.h"

enum { MOST_RUNNING = 64, MOST_ENDED = 32, MOST_BYTES = 48 << 20 };

/* About what a history and its totals take for a stack that allocates, and for any other. */
enum { BYTES_PER_SITE = 250, BYTES_PER_STACK = 8 };

struct process_histories {
    struct stream *stream;
    const struct history *whole_history;
    const struct site_totals *whole_totals;
    uint32_t only_process; /* NO_ID before the first */
    bool has_several;
    GPtrArray *kept; /* struct process_history */
    GArray *seen;    /* bool, by process: one that was dropped cannot be taken up again */
};

static void free_one(void *data)
{
    struct process_history *one = data;
    history_free(one->history);
    site_totals_free(one->totals);
    g_free(one);
}

static struct process_history *find(const struct process_histories *histories, uint32_t process)
{
    FOR_EACH_POINTER (struct process_history, one, histories->kept)
        if (one->process == process)
            return one;
    return NULL;
}

static unsigned count_kept(const struct process_histories *histories, bool ended)
{
    unsigned count = 0;
    for (unsigned i = 0; i < histories->kept->len; i++)
        count += ((const struct process_history *)histories->kept->pdata[i])->ended == ended;
    return count;
}

/* True the first time. */
static bool see(struct process_histories *histories, uint32_t process)
{
    bool *seen = array_slot(histories->seen, bool, process);
    bool is_new = !*seen;
    *seen = true;
    return is_new;
}

static struct process_history *keep(struct process_histories *histories, struct process_history one)
{
    g_ptr_array_add(histories->kept, g_memdup2(&one, sizeof one));
    return histories->kept->pdata[histories->kept->len - 1];
}

static struct process_history *find_or_start(struct process_histories *histories, uint32_t process)
{
    if (!see(histories, process))
        return find(histories, process);
    if (count_kept(histories, false) >= MOST_RUNNING)
        return NULL;
    return keep(histories,
                (struct process_history){
                    .process = process,
                    .history = history_new_of_process(histories->whole_history),
                    .totals = site_totals_new_unconnected(stream_trace(histories->stream)),
                });
}

static uint64_t bytes_for(const struct site_table *stacks)
{
    return (uint64_t)site_table_count(stacks) * BYTES_PER_SITE +
           (uint64_t)stacks->numbers->len * BYTES_PER_STACK;
}

/* What there has been so far is all the first process's. */
static void split_off_first(struct process_histories *histories)
{
    uint32_t first = histories->only_process;
    histories->has_several = true;
    see(histories, first);
    if (bytes_for(&histories->whole_history->stacks) <= MOST_BYTES)
        keep(histories, (struct process_history){
                            .process = first,
                            .ended = stream_coverage(histories->stream, first).ended,
                            .history = history_copy_for_process(histories->whole_history),
                            .totals = site_totals_copy_unconnected(histories->whole_totals),
                        });
}

static bool brings_second_process(struct process_histories *histories, const struct step *steps,
                                  size_t count)
{
    if (histories->only_process == NO_ID)
        histories->only_process = steps->event->process;
    for (size_t i = 0; i < count; i++)
        if (steps[i].event->process != histories->only_process)
            return true;
    return false;
}

/* Larger for one that is more worth its room. */
static uint64_t worth_of(const struct process_histories *histories,
                         const struct process_history *one)
{
    const struct process *process = trace_process(stream_trace(histories->stream), one->process);
    uint64_t rank = one->ended ? process_ended_abnormally(process) : 2;
    uint64_t peak = stream_process_memory(histories->stream, one->process).heap.peak;
    return rank << 62 | MIN(peak, (UINT64_C(1) << 62) - 1);
}

static void drop_least_worth(struct process_histories *histories)
{
    unsigned least = 0;
    for (unsigned i = 1; i < histories->kept->len; i++)
        if (worth_of(histories, histories->kept->pdata[i]) <
            worth_of(histories, histories->kept->pdata[least]))
            least = i;
    g_ptr_array_remove_index(histories->kept, least);
}

static bool takes_too_much(struct process_histories *histories)
{
    uint64_t bytes = 0;
    for (unsigned i = histories->kept->len; i--;) {
        const struct process_history *one = histories->kept->pdata[i];
        /* One that can never fit must not push the others out first. */
        if (bytes_for(&one->history->stacks) > MOST_BYTES / 2)
            g_ptr_array_remove_index(histories->kept, i);
        else
            bytes += bytes_for(&one->history->stacks);
    }
    return bytes > MOST_BYTES || count_kept(histories, true) > MOST_ENDED;
}

static void pass_on(struct process_history *one, enum consumer_kind kind, const struct step *steps,
                    size_t count)
{
    if (kind == OF_SINGLE_CALLS)
        history_take_calls(one->history, steps, count);
    else if (kind == OF_HEAP_OVER_TIME)
        history_take_heap(one->history, steps, count);
    else
        site_totals_count_blocks(one->totals, steps, count);
    const struct step *last = &steps[count - 1];
    one->ended |= step_is_direct(last) && event_is(last->event, ENDS_PROCESS);
}

static void share_out(struct process_histories *histories, enum consumer_kind kind,
                      const struct step *steps, size_t count)
{
    if (steps->flags & STEP_OPENS_WINDOW) {
        for (unsigned i = 0; i < histories->kept->len; i++)
            pass_on(histories->kept->pdata[i], kind, steps, 1);
        steps++;
        count--;
    }
    if (count && !histories->has_several && brings_second_process(histories, steps, count))
        split_off_first(histories);
    for (size_t first = 0, end = 0; histories->has_several && first < count; first = end) {
        uint32_t process = steps[first].event->process;
        while (end < count && steps[end].event->process == process)
            end++;
        struct process_history *one = find_or_start(histories, process);
        if (one)
            pass_on(one, kind, steps + first, end - first);
    }
}

static void follow_calls(void *state, const struct step *steps, size_t count)
{
    share_out(state, OF_SINGLE_CALLS, steps, count);
}

static void follow_stacks(void *state, const struct step *steps, size_t count)
{
    share_out(state, OF_HEAP_BY_STACK, steps, count);
}

static void follow_heap(void *state, const struct step *steps, size_t count)
{
    share_out(state, OF_HEAP_OVER_TIME, steps, count);
    while (takes_too_much(state))
        drop_least_worth(state);
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct process_histories *histories = state;
    for (unsigned i = histories->kept->len; i--;)
        if (merge_takes_process(merge,
                                ((struct process_history *)histories->kept->pdata[i])->process))
            g_ptr_array_remove_index(histories->kept, i);
    for (uint32_t id = 0; id < histories->seen->len; id++)
        if (merge_takes_process(merge, id))
            g_array_index(histories->seen, bool, id) = false;
    /* The whole is no longer the history of one process that could be copied. */
    if (histories->only_process != NO_ID && merge_takes_process(merge, histories->only_process))
        histories->has_several = true;
}

struct process_histories *process_histories_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct process_histories *histories = owned_new(owner, struct process_histories);
    *histories = (struct process_histories){
        .stream = stream,
        .only_process = NO_ID,
        .kept = owned_pointers(owner, free_one),
        .seen = owned_array(owner, sizeof(bool)),
    };
    stream_add_consumer(stream, follow_calls, histories);
    stream_add_consumer_of(stream, OF_HEAP_BY_STACK, follow_stacks, histories);
    stream_add_consumer_of(stream, OF_HEAP_OVER_TIME, follow_heap, histories);
    stream_follow_merges(stream, follow_merge, histories);
    return histories;
}

void process_histories_set_whole(struct process_histories *histories, const struct history *history,
                                 const struct site_totals *totals)
{
    histories->whole_history = history;
    histories->whole_totals = totals;
}

const struct process_history *process_histories_find(const struct process_histories *histories,
                                                     uint32_t process)
{
    return find(histories, process);
}
