/* The tables that events refer to. A source adds each entry before the first event that needs it,
 * and entries stay where they are until the trace is freed. For one thread at a time. */
#pragma once

#include <glib.h>

#include "reader/model/call_tree.h"
#include "reader/model/code.h"
#include "reader/model/names.h"
#include "reader/model/process.h"

/* From `time_ns` on, wall time is monotonic time plus `offset_ns`. */
struct wall_anchor {
    uint64_t time_ns;
    int64_t offset_ns;
};

/* Why processes of the tree are not in the trace. A .trace stores them in this order. */
enum absence {
    ABSENT_REMOVED,  /* their rings are gone, or were never made */
    ABSENT_NOT_KEPT, /* they ended, and LIBTRACE_KEEP=0 removed their rings */
    ABSENT_UNREAD,   /* they ended, and there were too many to read */
    ABSENCE_COUNT
};

struct trace {
    GPtrArray *processes; /* struct process */
    GPtrArray *threads;   /* struct thread */
    GPtrArray *modules;   /* struct module */
    GPtrArray *frames;    /* struct frame */
    GPtrArray *strings;   /* char */
    GPtrArray *names;     /* struct name */
    struct call_tree stacks;
    GArray *wall_anchors;           /* struct wall_anchor, in time order */
    GArray *untraced;               /* struct untraced_program */
    uint64_t absent[ABSENCE_COUNT]; /* at least this many, besides those */
    GPtrArray *notes;          /* char: what the user should know about the source, one line each */
    const char *process_root;  /* where the running process's "/" can be reached, or NULL */
    bool damaged;              /* part of the source could not be read; a note says which */
    bool omits_arguments;      /* see trace_forget_arguments() */
    bool forgets_thread_names; /* a thread has only its latest, and the events have none */
    bool has_other_languages;  /* some frame is a FRAME_SCRIPT or FRAME_GENERATED */
    bool has_user_events; /* set before the first, so that their analyses cost nothing without */

    GArray *free_processes, *free_threads; /* uint32_t: see trace_release() */
    uint64_t reused_processes;             /* how often a free id has been given out */
    uint64_t releases;                     /* how often ids have been freed */

    struct owner *owner;
    GHashTable *string_ids, *module_set, *frame_ids, *names_by_key;
};

struct trace *trace_new(void);
void trace_free(struct trace *trace);

/* New entries are zero, but for their ids, NO_ID links and empty strings. */
struct process *trace_add_process(struct trace *trace);
struct thread *trace_add_thread(struct trace *trace, uint32_t process, int32_t tid);

/* Adds a process that will stand for ended ones like `first`, and returns its only thread. Both
 * have 0 for their pid. `first` must then be added to it, as must each of the others. */
const struct thread *trace_add_sum(struct trace *trace, const struct process *first);
void process_add_to_sum(struct process *sum, const struct process *part);

/* Adds a thread that will stand for ended ones of the process. */
const struct thread *trace_add_sum_of_threads(struct trace *trace, uint32_t process);

/* Blanks each process and thread whose heir is another. Their ids go to later ones, so they no
 * longer tell the order in which those started. A process's threads must go with it. */
void trace_release(struct trace *trace, const uint32_t *process_heirs,
                   const uint32_t *thread_heirs);

/* Each returns the id of the equal entry, adding it if there is none. Strings are copied. */
uint32_t trace_intern_module(struct trace *trace, const struct module *module);
uint32_t trace_intern_frame(struct trace *trace, enum frame_kind kind, uint32_t module,
                            uint64_t offset);
uint32_t trace_intern_string(struct trace *trace, const char *text);

/* For a frame that is in no ELF file. The strings must be the trace's own. */
void trace_name_frame(struct trace *trace, uint32_t id, struct location location,
                      uint32_t first_line);

/* The trace's own copy of `text`; NULL for NULL. */
const char *trace_keep_string(struct trace *trace, const char *text);

/* Adds a note, unless the same one is there. */
G_GNUC_PRINTF(2, 3) void trace_note(struct trace *trace, const char *format, ...);

/* Notes the wall clock's offset at a moment, if it has moved. */
void trace_anchor_wall_time(struct trace *trace, uint64_t time_ns, int64_t offset_ns);

/* Nanoseconds since the Unix epoch. */
int64_t trace_wall_ns(const struct trace *trace, uint64_t time_ns);

/* A main thread that has no name goes by its process's command. */
const char *trace_thread_name(const struct trace *trace, const struct thread *thread);

/* The image that the process had when it ended, after any execs. */
const struct process *trace_last_image(const struct trace *trace, const struct process *process);

/* Leaves only the program's name of the command line, for what is passed on to others. */
void trace_forget_arguments(struct trace *trace, struct process *process);

/* Returns the string that the thread was given, which under `omits_arguments` repeats none. */
uint32_t trace_name_thread(struct trace *trace, struct thread *thread, const char *name);

const char *process_end_name(enum process_end end);

static inline struct process *trace_process(const struct trace *trace, uint32_t id)
{
    return g_ptr_array_index(trace->processes, id);
}

static inline struct thread *trace_thread(const struct trace *trace, uint32_t id)
{
    return g_ptr_array_index(trace->threads, id);
}

static inline struct module *trace_module(const struct trace *trace, uint32_t id)
{
    return g_ptr_array_index(trace->modules, id);
}

static inline struct frame *trace_frame(const struct trace *trace, uint32_t id)
{
    return g_ptr_array_index(trace->frames, id);
}

static inline const char *trace_string(const struct trace *trace, uint32_t id)
{
    return g_ptr_array_index(trace->strings, id);
}

static inline const struct name *trace_name(const struct trace *trace, uint32_t id)
{
    return g_ptr_array_index(trace->names, id);
}

static inline struct stack_node trace_stack(const struct trace *trace, uint32_t id)
{
    return trace->stacks.nodes[id];
}
