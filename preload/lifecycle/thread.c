#include "preload/lifecycle/thread.h"

#include "preload/loader/next.h"
#include "preload/state/guide.h"
#include "preload/state/patching.h"
#include "preload/system/signals.h"
#include "preload/system/text.h"

struct lane *lane_enter_slowly(void)
{
    return process_ensure_started() ? lane_enter_in_traced_process() : NULL;
}

void thread_abandon_calls(void)
{
    this_thread.allocator_depth = 0;
    in_patched_function = false;
    this_thread.is_resizing = false;
    if (!this_thread.lanes_entered)
        return;
    struct held_signals signals = signals_hold();
    if (process_role() == ROLE_OWNER && this_thread.lanes_entered && thread_has_lane())
        thread_move_to_other_lane();
    signals_release(&signals);
}

void thread_record(struct ring_general_record *record, const struct walk_origin *origin)
{
    struct lane *lane = lane_enter();
    if (!lane) {
        if (record->kind >= RING_FIRST_EVENT)
            count_laneless_event();
        return;
    }
    if (origin)
        record->stack = stack_for_mode(lane, origin, current_mode(lane));
    ring_lane_write(&lane->writer, record);
    lane_leave(lane);
}

bool has_thread_library(void)
{
    if (next_ensure_resolved() && !next.pthread_create && next_find_thread_library())
        threads_take_key();
    return next.pthread_create;
}

struct lane *thread_prepare(const struct walk_origin *origin, void *routine, void *argument,
                            size_t stack_size)
{
    struct lane *own = lane_enter();
    if (!own)
        return NULL;
    struct lane *lane = lane_take();
    if (lane) {
        process->threads_prepared++;
        struct ring_stack stack = stack_for_mode(own, origin, current_mode(own));
        lane->origin = (struct thread_origin){
            .number = next_thread_number(),
            .creator = own->writer.row->thread,
            .routine = routine,
            .argument = argument,
            .stack_size = stack_size,
            .creation_stack = stack.stored,
            .is_joinable = true,
        };
        ring_lane_write(&own->writer, &(struct ring_general_record){
                                          .kind = RING_THREAD_CREATE,
                                          .words = {lane->origin.number},
                                          .stack = stack,
                                      });
    }
    lane_leave(own);
    return lane;
}

void thread_begin(struct lane *lane)
{
    struct guide_thread *record = guide_thread_of(pthread_self());
    if (record) {
        record->creation_stack = lane->origin.creation_stack;
        record->stack_size = lane->origin.has_programs_stack ? 0 : lane->origin.stack_size;
        record->has_ended = false;
        record->unjoined += lane->origin.is_joinable;
    }
    lane_leave(lane_enter_as_new_thread(lane));
    process->threads_prepared--;
}

void thread_cancel(struct lane *lane)
{
    lane_give_back(lane, 0);
    process->threads_prepared--;
}

void thread_note_name(int32_t tid, const char *name)
{
    char kept[RING_THREAD_NAME_SIZE];
    struct text text = text_in(kept, sizeof kept);
    text_add(&text, name);
    thread_record(&(struct ring_general_record){.kind = RING_THREAD_NAME,
                                                .words = {(uint64_t)tid},
                                                .text = kept},
                  NULL);

    /* The row keeps the name once the event has been overwritten. */
    struct lane *lane = process->state == PROCESS_TRACED ? lane_of_thread(tid) : NULL;
    if (lane)
        memcpy(lane->writer.row->thread_name, kept, text.length + 1);
}
