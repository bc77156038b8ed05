#include "preload/lifecycle/thread.h"

#include <limits.h>
#include <sys/prctl.h>

#include "preload/lifecycle/record.h"
#include "preload/lifecycle/rss.h"
#include "preload/loader/next.h"
#include "preload/stacks/modules.h"
#include "preload/system/signals.h"
#include "preload/system/text.h"
#include "ringbuf/system/syscall.h"

enum { MAX_LANES_ENTERED = 2 };

__thread struct thread_state this_thread;

static _Atomic uint32_t threads_numbered;
static pthread_key_t exit_key;
static atomic_bool has_exit_key;

static bool thread_has_lane(void)
{
    return this_thread.token == process_generation + 1;
}

/* The key's value counts the rounds of destructors, so that this acts in the last. */
static void end_thread(void *value)
{
    uintptr_t round = (uintptr_t)value;
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, (void *)(round + 1));
        return;
    }
    thread_abandon_calls();
    if (!process_ensure_started() || !thread_has_lane())
        return;
    thread_record(&(struct ring_general_record){.kind = RING_THREAD_EXIT}, NULL);
    lane_give_back(this_thread.lane, this_thread.lane->tid);
}

void threads_start_process(void)
{
    lanes_start_process();
    threads_numbered = 0;
    if (!has_exit_key)
        has_exit_key = next.pthread_key_create(&exit_key, end_thread) == 0;
}

bool threads_give_up_key(void)
{
    return atomic_exchange(&has_exit_key, false) && pthread_key_delete(exit_key) == 0;
}

static uint32_t next_thread_number(void)
{
    uint32_t number = ++threads_numbered;
    if (number > 1)
        process->ring.concurrent = true;
    return number;
}

int32_t tid_of(pthread_t thread)
{
    /* The id of a thread's clock is made from its tid. */
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

int32_t own_tid(void)
{
    /* After a bare clone the C library still has the parent's, so the kernel is asked first. */
    long tid = SYSCALL(gettid);
    return tid > 0 ? (int32_t)tid : tid_of(pthread_self());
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
    ring_lane_write(&lane->writer,
                    &(struct ring_general_record){
                        .kind = RING_THREAD_START,
                        .words = {lane->origin.creator,
                                  routine ? walker_host_frame_id(routine, FRAME_EXACT) : 0},
                        .text = name,
                    });
}

/* Leaves the thread inside its new lane. */
static void move_in(struct lane *lane)
{
    this_thread.lanes_entered = 1;
    this_thread.lane = lane;
    atomic_signal_fence(memory_order_seq_cst);
    lane->tid = own_tid();
    adopt(lane, &lane->origin, lane->tid);
    process->ring.header->threads_started++;
    if (has_exit_key)
        pthread_setspecific(exit_key, (void *)1);
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.token = process_generation + 1;
    announce_start(lane);
}

/* Leaves the thread inside its lane, which is `prepared` or else one from the pool; or returns
 * NULL. The main thread has none prepared, nor have those that were made in some other way. */
static struct lane *enter_as_new_thread(struct lane *prepared)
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
static void move_to_other_lane(void)
{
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

void thread_abandon_calls(void)
{
    this_thread.allocator_depth = 0;
    if (!this_thread.lanes_entered)
        return;
    struct held_signals signals = signals_hold();
    if (process_role() == ROLE_OWNER && this_thread.lanes_entered && thread_has_lane())
        move_to_other_lane();
    signals_release(&signals);
}

static struct lane *enter_from_signal_handler(void)
{
    struct lane *own = this_thread.lane;
    this_thread.lanes_entered = MAX_LANES_ENTERED;
    atomic_signal_fence(memory_order_seq_cst);
    if (!own->for_signals && !(own->for_signals = lane_create())) {
        this_thread.lanes_entered--;
        return NULL;
    }
    if (own->for_signals->writer.row->thread != own->origin.number)
        adopt(own->for_signals, &own->origin, own->writer.row->tid);
    return own->for_signals;
}

struct lane *lane_enter_slowly(void)
{
    if (!process_ensure_started() || this_thread.lanes_entered >= MAX_LANES_ENTERED)
        return NULL;
    if (!thread_has_lane())
        return this_thread.lanes_entered ? NULL : enter_as_new_thread(NULL);
    if (this_thread.lanes_entered)
        return enter_from_signal_handler();
    this_thread.lanes_entered = 1;
    atomic_signal_fence(memory_order_seq_cst);
    return this_thread.lane;
}

struct lane *lane_in_use(void)
{
    return this_thread.lanes_entered > 1 ? this_thread.lane->for_signals : this_thread.lane;
}

void lane_do_chores(struct lane *lane)
{
    modules_notice_loaded();
    rss_sample_if_due(lane);
    lane->writer.anchored = false;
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

struct lane *thread_prepare(const struct walk_origin *origin, void *routine, void *argument,
                            size_t stack_size)
{
    struct lane *own = lane_enter();
    if (!own)
        return NULL;
    struct lane *lane = lane_take();
    if (lane) {
        lane->origin = (struct thread_origin){
            .number = next_thread_number(),
            .creator = own->writer.row->thread,
            .routine = routine,
            .argument = argument,
            .stack_size = stack_size,
        };
        ring_lane_write(&own->writer, &(struct ring_general_record){
                                          .kind = RING_THREAD_CREATE,
                                          .words = {lane->origin.number},
                                          .stack = stack_for_mode(own, origin, current_mode(own)),
                                      });
    }
    lane_leave(own);
    return lane;
}

void thread_begin(struct lane *lane)
{
    lane_leave(enter_as_new_thread(lane));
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
