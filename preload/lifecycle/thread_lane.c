#include "preload/lifecycle/thread_lane.h"

#include <limits.h>
#include <sys/prctl.h>

#include "preload/lifecycle/death_mark.h"
#include "preload/lifecycle/rss.h"
#include "preload/loader/next.h"
#include "preload/stacks/modules.h"
#include "preload/state/guide.h"
#include "preload/system/signals.h"
#include "ringbuf/system/syscall.h"

static _Atomic uint32_t threads_numbered;
static pthread_key_t exit_key;
static atomic_bool has_exit_key;

uint32_t next_thread_number(void)
{
    uint32_t number = ++threads_numbered;
    if (number > 1)
        process->ring.concurrent = true;
    return number;
}

static void adopt(struct lane *lane, const struct thread_origin *origin, int32_t tid)
{
    walker_adopt(lane->walker, origin->stack_size);
    ring_lane_set_owner(&lane->writer, origin->number, tid);
}

static void announce_start(struct lane *lane)
{
    char *name = lane->writer.row->thread_name;
    name[0] = '\0';
    SYSCALL(prctl, PR_GET_NAME, name);
    uintptr_t routine = (uintptr_t)lane->origin.routine;
    ring_lane_write(&lane->writer, &(struct ring_general_record){
                                       .kind = RING_THREAD_START,
                                       .words = {lane->origin.creator,
                                                 routine ? walker_exact_frame_id(routine) : 0},
                                       .text = name,
                                   });
}

/* Leaves the thread inside its new lane. */
static void move_in(struct lane *lane)
{
    INVARIANT(process->state == PROCESS_TRACED && !thread_has_lane() && lane->tid == 0);
    this_thread.lanes_entered = 1;
    this_thread.lane = lane;
    /* Signals cannot always be held. Until the token is set, a handler finds the thread within a
     * lane that is not yet its own, and so counts its calls as lost. */
    atomic_signal_fence(memory_order_seq_cst);
    lane->tid = own_tid();
    adopt(lane, &lane->origin, lane->tid);
    process->ring.header->threads_started++;
    if (has_exit_key)
        next.pthread_setspecific(exit_key, (void *)1);
    if (has_exit_key && lane->tid == process->pid)
        death_mark_request();
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.token = process_generation + 1;
    announce_start(lane);
}

struct lane *lane_enter_as_new_thread(struct lane *prepared)
{
    struct held_signals signals = signals_hold();
    if (thread_has_lane()) {
        /* A signal handler has just been here. */
        if (prepared)
            lane_give_back(prepared, 0);
        this_thread.lanes_entered = 1;
    } else if (prepared) {
        move_in(prepared);
    } else {
        this_thread.lanes_entered = 1;
        struct lane *lane = lane_take();
        if (lane) {
            lane->origin = (struct thread_origin){.number = next_thread_number()};
            move_in(lane);
        }
        this_thread.lanes_entered = lane != NULL;
    }
    struct lane *entered = this_thread.lanes_entered ? this_thread.lane : NULL;
    signals_release(&signals);
    return entered;
}

/* The old lane may hold half a record, so nobody uses it again. */
void thread_move_to_other_lane(void)
{
    INVARIANT(this_thread.lanes_entered && thread_has_lane());
    struct lane *old = this_thread.lane;
    struct lane *lane = lane_take();
    if (!lane)
        return;
    lane->origin = old->origin;
    lane->tid = atomic_exchange(&old->tid, 0);
    adopt(lane, &lane->origin, lane->tid);
    memcpy(lane->writer.row->thread_name, old->writer.row->thread_name, RING_THREAD_NAME_SIZE);
    this_thread.lane = lane;
    this_thread.lanes_entered = 0;
}

static struct lane *enter_from_signal_handler(void)
{
    INVARIANT(this_thread.lane);
    struct lane *own = this_thread.lane;
    this_thread.lanes_entered = MAX_LANES_ENTERED;
    /* A second handler must see this before the lane for signals is touched. */
    atomic_signal_fence(memory_order_seq_cst);
    if (!own->for_signals && !(own->for_signals = lane_create())) {
        this_thread.lanes_entered--;
        return NULL;
    }
    if (own->for_signals->writer.row->thread != own->origin.number)
        adopt(own->for_signals, &own->origin, own->writer.row->tid);
    return own->for_signals;
}

struct lane *lane_enter_in_traced_process(void)
{
    if (this_thread.lanes_entered >= MAX_LANES_ENTERED)
        return NULL;
    if (!thread_has_lane())
        return this_thread.lanes_entered ? NULL : lane_enter_as_new_thread(NULL);
    return this_thread.lanes_entered ? enter_from_signal_handler() : lane_enter_unused();
}

void lane_do_chores(struct lane *lane)
{
    modules_save_vanished_if_due();
    rss_sample_if_due(lane);
    lane->writer.anchored = false;
}

static void announce_end(void)
{
    /* A signal handler may have ended the thread in the middle of a record. */
    if (this_thread.lanes_entered) {
        struct held_signals signals = signals_hold();
        thread_move_to_other_lane();
        signals_release(&signals);
    }
    struct lane *lane = lane_enter_in_traced_process();
    if (!lane) {
        process->ring.header->laneless_events++;
        return;
    }
    ring_lane_write(&lane->writer, &(struct ring_general_record){.kind = RING_THREAD_EXIT});
    ring_lane_checksum_block(&lane->writer);
    lane_leave(lane);
}

/* The key's value counts the rounds of destructors, so that this acts in the last. */
static void end_thread(void *value)
{
    uintptr_t round = (uintptr_t)value;
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        next.pthread_setspecific(exit_key, (void *)(round + 1));
        return;
    }
    this_thread.allocator_depth = 0;
    /* A forked child that has made no call has no ring, and the lane is its parent's. */
    if (process->state != PROCESS_TRACED || process_state_is_parents() || !thread_has_lane())
        return;
    death_mark_note_thread_end();
    struct guide_thread *record = guide_find_thread(pthread_self());
    if (record)
        record->has_ended = true;
    announce_end();
    lane_give_back(this_thread.lane, this_thread.lane->tid);
}

void threads_start_process(void)
{
    lanes_start_process();
    threads_numbered = 0;
    threads_take_key();
}

/* The C library of another namespace hands out the same keys, from the lowest up, and keeps their
 * values in the same places. So this takes the last whose value needs no allocation. */
void threads_take_key(void)
{
    enum { LAST_KEY_IN_DESCRIPTOR = 31 };
    pthread_key_t keys[LAST_KEY_IN_DESCRIPTOR + 1];
    size_t count = 0;
    while (!has_exit_key && next.pthread_key_create &&
           (!count || keys[count - 1] < LAST_KEY_IN_DESCRIPTOR) &&
           count <= LAST_KEY_IN_DESCRIPTOR &&
           next.pthread_key_create(&keys[count], end_thread) == 0)
        count++;
    if (!count)
        return;
    exit_key = keys[--count];
    has_exit_key = true;
    while (count)
        next.pthread_key_delete(keys[--count]);
}

bool threads_give_up_key(void)
{
    death_mark_withdraw();
    return atomic_exchange(&has_exit_key, false) && next.pthread_key_delete(exit_key) == 0;
}
