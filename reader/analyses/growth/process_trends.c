#include "reader/analyses/growth/process_trends.h"

void process_trends_init(struct process_trends *apart, const struct trends *together,
                         struct owner *owner)
{
    apart->together = together;
    for (size_t i = 0; i < PROCESSES_APART; i++) {
        apart->each[i].id = NO_ID;
        trends_init(&apart->each[i].trends, owner);
    }
}

static uint64_t end_of(const struct process_apart *process, uint64_t now_ns)
{
    return process->id == NO_ID ? process->end_ns : now_ns;
}

static bool ran_for_long(const struct process_apart *process, uint64_t from_ns, uint64_t now_ns)
{
    return now_ns > from_ns && end_of(process, now_ns) >
                                   MAX(process->trends.start_ns, from_ns) + (now_ns - from_ns) / 2;
}

static void admit(struct process_trends *apart, const struct event *start, uint64_t from_ns)
{
    if (++apart->starts == 2 && apart->each[0].id != NO_ID)
        trends_copy(&apart->each[0].trends, apart->together);
    for (struct process_apart *room = apart->each; room < apart->each + PROCESSES_APART; room++) {
        if (room->id == NO_ID && !ran_for_long(room, from_ns, start->time_ns)) {
            room->id = start->process;
            apart->rooms_used = MAX(apart->rooms_used, (size_t)(room - apart->each) + 1);
            trends_restart(&room->trends, start->time_ns);
            return;
        }
    }
}

void process_trends_follow(struct process_trends *apart, const struct stream *stream,
                           const struct step *step)
{
    const struct event *event = step->event;
    if (G_UNLIKELY(event->kind == EVENT_PROCESS_START))
        admit(apart, event, stream_window_start(stream));
    for (size_t i = 0; i < apart->rooms_used; i++) {
        struct process_apart *process = &apart->each[i];
        if (process->id != event->process)
            continue;
        if (event_is(event, ENDS_PROCESS)) {
            process->id = NO_ID;
            process->end_ns = event->time_ns;
        } else if (apart->starts > 1) {
            trends_follow(&process->trends, stream, step);
        }
        return;
    }
}

GArray *process_trends_judge(struct process_trends *apart, const struct judging *judging,
                             struct stream_times times)
{
    GArray *rising = g_array_new(false, false, sizeof(struct rising_stack));
    for (size_t i = 0; i < apart->rooms_used; i++) {
        struct process_apart *process = &apart->each[i];
        if (!ran_for_long(process, times.from_ns, times.to_ns))
            continue;
        g_autoptr(GArray) stacks =
            trends_judge(&process->trends, judging, end_of(process, times.to_ns)).stacks;
        g_array_append_vals(rising, stacks->data, stacks->len);
    }
    return rising;
}
