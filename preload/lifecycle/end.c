#include "preload/lifecycle/end.h"

#include "preload/folder/ring_file.h"
#include "preload/lifecycle/inspection.h"
#include "preload/lifecycle/rss.h"
#include "preload/lifecycle/runtime_blocks.h"
#include "preload/lifecycle/thread.h"
#include "preload/stacks/generated_code.h"
#include "preload/stacks/modules.h"
#include "preload/state/guide.h"
#include "preload/state/settings.h"
#include "preload/system/text.h"
#include "ringbuf/format/checksum.h"

static void note_end(enum ring_end end)
{
    struct ring_header *header = process->ring.header;
    struct lane *lane = lane_enter();
    if (lane) {
        rss_sample_at_end(lane);
        if (!settings_remove_ring_at_end()) {
            modules_save_vanished();
            generated_code_save();
        }
        ring_lane_checksum_block(&lane->writer);
        lane_leave(lane);
    }
    RING_SET_OUTCOME(header, end_ns, ring_clock_ns(CLOCK_MONOTONIC));
    RING_SET_OUTCOME(header, end, end);
    if (settings_remove_ring_at_end() && end == RING_EXECUTED)
        ring_file_hand_over();
    else if (settings_remove_ring_at_end())
        ring_file_remove();
}

void process_note_exit(int status)
{
    if (process_role() != ROLE_OWNER)
        return;
    if (status >= 0)
        RING_SET_OUTCOME(process->ring.header, exit_status, status);
    note_end(RING_EXITED);
}

static void note_if_unjoined(struct guide_thread *thread)
{
    int32_t count = thread->unjoined;
    struct lane *lane =
        count > 0 && atomic_exchange(&thread->has_ended, false) ? lane_enter() : NULL;
    if (!lane)
        return;
    ring_lane_write(&lane->writer, &(struct ring_general_record){
                                       .kind = RING_UNJOINED,
                                       .words = {(uint64_t)count, thread->stack_size},
                                       .stack.stored = thread->creation_stack,
                                   });
    ring_lane_checksum_block(&lane->writer);
    lane_leave(lane);
}

/* Not in note_end(), since a library's destructor may join its threads after that. */
static void note_unjoined_threads(void)
{
    for (size_t i = 0; guide.thread_lists && i < GUIDE_THREAD_LISTS; i++)
        for (struct guide_thread *thread = guide.thread_lists[i]; thread; thread = thread->next)
            note_if_unjoined(thread);
}

static void note_runtime_blocks(void)
{
    struct lane *lane = lane_enter();
    if (!lane)
        return;
    runtime_blocks_record(lane);
    ring_lane_checksum_block(&lane->writer);
    lane_leave(lane);
}

void process_await_inspection(void)
{
    if (process_role() != ROLE_OWNER)
        return;
    note_unjoined_threads();
    note_runtime_blocks();
    inspection_await_at_exit();
}

void process_note_exec(const char *target, bool drops_preload)
{
    struct ring_header *header = process->ring.header;
    struct text copy = text_in(header->exec_target, sizeof header->exec_target);
    text_add(&copy, target);
    header->exec_drops_preload = drops_preload;
    note_runtime_blocks();
    note_end(RING_EXECUTED);
}

void process_cancel_end(void)
{
    if (settings_remove_ring_at_end())
        ring_file_take_back();
    RING_SET_OUTCOME(process->ring.header, end, RING_NOT_ENDED);
}

/* Covers a return from main, and the C library's own calls to exit. */
__attribute__((destructor)) static void end_after_main(void)
{
    process_note_exit(-1);
}
