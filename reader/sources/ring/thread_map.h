/* Maps one ring's threads to the trace's, and decides which of them lost which events.
 *
 * It holds a thread while a lane has it as its owner, since calls can follow a thread's exit, and
 * the exit can be lost. The id of one that it has let go may be freed: see thread_is_over(). */
#pragma once

#include "reader/base/owner.h"
#include "reader/sources/ring/code_map.h"
#include "reader/sources/ring/event_buffer.h"
#include "reader/sources/ring/lanes.h"

struct thread_map {
    struct trace *trace;
    const struct ring_header *header;
    struct event_buffer *events;
    uint32_t main_thread;
    uint32_t forgotten_threads; /* stands for those whose events were all lost; NO_ID until then */
    GHashTable *by_number, *by_tid;
    GHashTable *creation_stacks; /* by the number of a thread that has not started */
    GHashTable *early_names;     /* by the tid of such a thread */
    GArray *leaving;             /* uint32_t: threads held only for the events that wait */
    uint64_t releases_seen;      /* of the trace's */
    uint32_t highest_freed;      /* among the numbers of threads whose ids were freed */
    bool has_new_loss;           /* its user clears this */
};

void thread_map_init(struct thread_map *map, struct owner *owner, struct trace *trace,
                     const struct ring_header *header, struct event_buffer *events);

/* The trace's thread for a sample that the ring's thread `number` took, perhaps long ago. */
uint32_t thread_map_find_for_sample(struct thread_map *map, uint32_t number, int32_t tid);

/* Call when no event waits. The last that was delivered had this time. */
void thread_map_let_go(struct thread_map *map, uint64_t delivered_ns);

/* Moves the lane on to its event `next_event`, by which time it had this owner, and reports those
 * in between as lost. */
void thread_map_set_owner(struct thread_map *map, struct lane_reader *lane, struct lane_owner owner,
                          uint64_t next_event);

/* `thread` is NO_ID for events whose thread is not known. */
void thread_map_report_lost(struct thread_map *map, uint32_t thread, uint64_t count);

/* Each takes in the record of its name. */
void thread_map_note_creation(struct thread_map *map, uint64_t number, uint32_t stack);
void thread_map_start(struct thread_map *map, struct code_map *code, const struct lane_reader *lane,
                      const struct ring_record *record);
void thread_map_name(struct thread_map *map, const struct ring_record *record);
void thread_map_end(struct thread_map *map, const struct lane_reader *lane);
