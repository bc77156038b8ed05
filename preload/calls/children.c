#include "preload/calls/children.h"

#include "preload/lifecycle/thread.h"
#include "preload/system/environment.h"
#include "ringbuf/write/tables.h"

void children_note_start(const struct child *child, const struct walk_origin *origin)
{
    if (!process_ensure_started())
        return;
    struct ring_header *header = process->ring.header;
    header->recent_children[header->children_started++ % RING_RECENT_CHILDREN] = child->pid;

    bool drops_preload = child->program && environment_drops_preload(child->environment);
    thread_record(
        &(struct ring_general_record){.kind = RING_FORK,
                                      .words = {child->call, (uint64_t)child->pid, drops_preload},
                                      .text = child->program},
        origin);
}

void children_note_failed_start(int32_t pid)
{
    thread_record(
        &(struct ring_general_record){.kind = RING_SPAWN_FAILED, .words = {(uint64_t)pid}}, NULL);
}

void children_note_killed(int32_t pid, int signal)
{
    if (!process_ensure_started())
        return;
    struct ring_writer *ring = &process->ring;
    ring_ref entry = ring_table_add(ring, sizeof(struct ring_killed_child), RING_TABLE_UNIT);
    if (!entry)
        return;
    struct ring_killed_child *child = ring_table_at(ring, entry);
    child->pid = pid;
    child->signal = signal;
    child->time_ns = ring_clock_ns(CLOCK_MONOTONIC);
    ring_table_push(&ring->header->killed_children, entry, &child->next);
}
