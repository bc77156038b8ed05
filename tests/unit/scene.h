/* A trace written by hand, for testing analyses and views against answers known by construction.
 *
 * Each event takes one millisecond, and belongs to `scene->thread`. */
#pragma once

#include "reader/stream/stream.h"

#define SCENE_START_NS UINT64_C(5000000000)
#define SCENE_STEP_NS UINT64_C(1000000)

struct scene {
    struct trace *trace;
    struct symbols *symbols;
    GArray *events;        /* struct event */
    struct thread *thread; /* change it to let another thread or process act */
    uint64_t now_ns;       /* of the next event */

    struct filter_settings settings; /* change them before scene_stream() */
    struct filter *filter;
    struct stream *stream;
};

/* cmocka's set-up and tear-down. The state is a scene in which "prog" has just started. */
int scene_set_up(void **state);
int scene_tear_down(void **state);
#define scene_test(test) cmocka_unit_test_setup_teardown(test, scene_set_up, scene_tear_down)

/* Each becomes the acting thread. A process's parent is the one that was acting. */
struct thread *scene_start_process(struct scene *scene, enum process_origin origin,
                                   const char *command_line);
struct thread *scene_start_thread(struct scene *scene, const char *name);

struct process *scene_process(const struct scene *scene);
void scene_end_process(struct scene *scene, enum process_end end);

/* `functions` is a stack, innermost first, as in "grow;push;main"; or NULL. */
uint32_t scene_stack(struct scene *scene, const char *functions);

/* Returns the new event, which can be changed until the next is added. */
struct event *scene_add(struct scene *scene, enum event_kind kind);

/* These also keep the process's own totals. */
void scene_alloc(struct scene *scene, uint64_t address, uint64_t size, const char *functions);
void scene_realloc(struct scene *scene, uint64_t old_address, uint64_t address, uint64_t size);
void scene_free(struct scene *scene, uint64_t address);

void scene_map(struct scene *scene, uint64_t address, uint64_t size);
void scene_unmap(struct scene *scene, uint64_t address, uint64_t size);

/* Replaces the last `count` events with a report of their loss. */
void scene_lose(struct scene *scene, unsigned count);

/* The time of the next event, as --from or --to would give it. */
struct moment scene_moment(const struct scene *scene);

/* A fresh stream with the scene's filters. Add consumers to it, then play the events into it. */
struct stream *scene_stream(struct scene *scene);
void scene_play(struct scene *scene);
