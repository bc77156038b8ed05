/* The tracks of a timeline, and what can be drawn on them, whatever the format.
 *
 * It gives a format what viewers demand: slices that nest, tracks that are declared before use, and
 * pids and tids that each stand for one process or thread. */
#pragma once

#include "reader/model/payload.h"
#include "reader/stream/stream.h"

enum track_kind {
    TRACK_PROCESS, /* only holds the others; it lasts across exec */
    TRACK_THREAD,
    TRACK_SPARE, /* lent out for slices that belong to no thread */
    TRACK_COUNTER,
};

enum counter_unit { COUNTS_ANYTHING, COUNTS_BYTES };

struct track {
    uint64_t id; /* from 1 */
    enum track_kind kind;
    struct track *process; /* a process's is itself */
    int32_t pid, tid;      /* a spare track's or a counter's tid is its pid */
    char *name;            /* a process's or a thread's is NULL until the end */
    enum counter_unit unit;
    uint64_t turn;   /* differs for each outermost slice */
    unsigned handle; /* for the writer; starts as 0 */

    bool declared;
    uint32_t subject;        /* the latest process or thread of the trace that it stands for */
    uint64_t last_ns;        /* of a slice's beginning or end */
    GArray *open;            /* the slices, outermost first; or NULL */
    struct track *main;      /* of a process: its first thread */
    GPtrArray *spare_tracks; /* of a process */
};

/* An instant, or one end of a slice. Its strings are a traced program's raw bytes. */
struct mark {
    uint64_t time_ns;
    const char *category, *name;
    bool hidden; /* by the filters */

    /* Arrows, by canvas_new_flow(). They leave instants, and arrive at instants or beginnings, on
     * threads only. */
    uint64_t flow_out;
    const uint64_t *flows_in;
    size_t flow_in_count;

    /* Set by the canvas. None is of FIELD_BYTES. */
    const struct field_value *details;
    size_t detail_count;
};

enum mark_kind { MARK_BEGIN, MARK_END, MARK_INSTANT };

/* A format. Times rise along each track's slices and values, but not from track to track. */
struct track_writer {
    /* The first may be NULL. The second is for processes and threads, at the end. */
    void (*declare)(void *state, struct track *track);
    void (*name)(void *state, struct track *track);
    /* Instants are on threads, and have no arrows: one that has is drawn as an empty slice. */
    void (*mark)(void *state, struct track *track, enum mark_kind kind, const struct mark *mark);
    void (*value)(void *state, struct track *track, uint64_t time_ns, int64_t value);
    void *state;
};

struct symbols;

struct canvas {
    struct stream *stream;
    const struct trace *trace;
    struct symbols *symbols;
    struct track_writer writer;
    bool in_window;

    GPtrArray *tracks;
    GPtrArray *processes, *threads; /* struct track or NULL, by the trace's ids */
    GHashTable *taken_ids;
    uint64_t serial;
    int32_t made_up_ids;
    GArray *details;
    GPtrArray *detail_texts;
};

/* The stream owns it, and all that draws on it. */
struct canvas *canvas_new(struct stream *stream, struct symbols *symbols,
                          const struct track_writer *writer);

/* Draws the beginnings of the slices that are open at --from. */
void canvas_open_window(struct canvas *canvas, uint64_t time_ns);

/* Call last, when each process and thread has its final name. */
void canvas_name_tracks(struct canvas *canvas);

/* Tracks last as long as the canvas. */
struct track *canvas_process(struct canvas *canvas, uint32_t process);
struct track *canvas_thread(struct canvas *canvas, uint32_t thread);
struct track *canvas_add_counter(struct canvas *canvas, struct track *process, const char *name,
                                 enum counter_unit unit);

/* Spare tracks are used again, since no viewer copes with a track for each of a million tasks. */
struct track *canvas_take_spare_track(struct canvas *canvas, struct track *process);
void canvas_return_spare_track(struct track *track);

uint64_t canvas_new_flow(struct canvas *canvas);

/* Each adds details to the next mark, and keeps no copy of a name. A NULL text adds nothing. */
void detail_number(struct canvas *canvas, const char *name, uint64_t number);
void detail_address(struct canvas *canvas, const char *name, uint64_t address);
void detail_text(struct canvas *canvas, const char *name, const char *text);
void detail_hex(struct canvas *canvas, const char *name, const uint8_t *bytes, size_t size);
void detail_stack(struct canvas *canvas, uint32_t stack);
void detail_fields(struct canvas *canvas, const struct payload *payload);

void draw_begin(struct canvas *canvas, struct track *track, struct mark mark);
void draw_end(struct canvas *canvas, struct track *track, uint64_t time_ns); /* the innermost */
void draw_instant(struct canvas *canvas, struct track *track, struct mark mark);
void draw_value(struct canvas *canvas, struct track *track, uint64_t time_ns, int64_t value);

/* A mark at the step's time, which is hidden if the filters leave out its thread. */
struct mark mark_of_step(const struct canvas *canvas, const struct step *step, const char *category,
                         const char *name);

static inline unsigned track_depth(const struct track *track)
{
    return track->open ? track->open->len : 0;
}

/* "value" or "bytes", for the formats in which a counter's number has a name. */
const char *counter_unit_name(enum counter_unit unit);
