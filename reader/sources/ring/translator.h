/* Turns one ring's records, given in order, into events. Heap records are left to merger.c. */
#pragma once

#include "reader/sources/ring/expected_children.h"
#include "reader/sources/ring/rss_samples.h"
#include "reader/sources/ring/thread_map.h"
#include "reader/sources/ring/user_events.h"

/* Its parts point to each other, so it must not move. */
struct translator {
    struct owner *owner;
    struct trace *trace;
    const struct ring_view *view;
    struct expected_children *children;
    struct event_buffer events;
    struct code_map code;
    struct thread_map threads;
    struct user_event_map user_events;
    struct rss_samples rss;
    GHashTable *loaded_modules; /* their start addresses */
    GTree *file_mappings;
    uint32_t mode_word; /* the latest delivered */
    int32_t last_vfork_child;
    bool damaged;
};

/* For the ring of `process`, which is in the trace. */
void translator_init(struct translator *translator, struct trace *trace, uint32_t process,
                     struct ring_file *file, struct expected_children *children);
void translator_clear(struct translator *translator);

/* Appends the events, if any, for a record in the general form. Anchors, owners and the warnings
 * before a release concern the order of lanes, and are not for this. */
void translator_take(struct translator *translator, struct lane_reader *lane,
                     const struct ring_record *record, uint32_t stack);

/* `words` are those of a RING_ANCHOR. */
void translator_take_anchor(struct translator *translator, uint64_t stamp, const uint64_t *words);

/* Appends a change of mode, unless the word is no news. */
void translator_follow_mode(struct translator *translator, uint32_t thread, uint32_t word);
