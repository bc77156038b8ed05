#include "reader/recorder/program_source.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "reader/base/messages.h"
#include "reader/base/text.h"
#include "reader/recorder/child.h"
#include "reader/recorder/ocaml_program.h"
#include "reader/recorder/planner.h"
#include "reader/recorder/preloads.h"
#include "reader/recorder/run_folder.h"
#include "reader/sources/ocaml/ocaml_source.h"
#include "reader/sources/ring/ring_source.h"
#include "reader/sources/untraceable.h"

/* How long descendants may outlive the program before they count as living on. */
enum { GRACE_US = G_USEC_PER_SEC };

enum { ROOM_FOR_OCAML_BYTES = 1 << 30 };

enum phase {
    PHASE_RUNNING,
    PHASE_JUST_ENDED,
    PHASE_FOLLOWING_DESCENDANTS,
    PHASE_STOPPING,
};

struct program_source {
    struct source source;
    struct source *rings;
    struct source *all; /* those, and any of OCaml's */
    struct run_folder folder;
    struct ring_inspector *inspector; /* until `rings` takes it over; may be NULL */
    struct planner *planner;
    bool keeps_rings, has_ocaml;
    char *program; /* as it was typed */
    int pid;

    enum phase phase;
    bool reaped;
    int wait_status;
    int64_t ended_at_us;
    bool killed_by_our_signal;
};

static void stop(struct source *source)
{
    struct program_source *run = (struct program_source *)source;
    run->phase = PHASE_STOPPING;
    run->all->operations->stop(run->all);
}

static void take_end_of_program(struct program_source *run)
{
    int ending_signal = child_take_ending_signal();
    run->reaped = true;
    run->phase = PHASE_JUST_ENDED;
    run->ended_at_us = g_get_monotonic_time();
    run->killed_by_our_signal =
        WIFSIGNALED(run->wait_status) && WTERMSIG(run->wait_status) == ending_signal;
    ring_source_child_ended(run->rings, run->pid, run->wait_status, child_was_childless());
}

static void look_for_descendants(struct program_source *run)
{
    const struct process *survivor = ring_source_find_running(run->rings);
    if (run->killed_by_our_signal) {
        stop(&run->source);
    } else if (survivor) {
        print_note("%s has ended, but %s (pid %d) lives on: tracing continues until its "
                   "descendants end, or Ctrl-C",
                   run->program, survivor->command, survivor->pid);
        run->phase = PHASE_FOLLOWING_DESCENDANTS;
    }
}

static void watch_program(struct program_source *run)
{
    if (run->phase == PHASE_RUNNING) {
        if (child_reap(false, &run->wait_status))
            take_end_of_program(run);
    } else if (run->phase != PHASE_STOPPING && child_take_ending_signal()) {
        stop(&run->source);
    } else if (run->phase == PHASE_JUST_ENDED &&
               g_get_monotonic_time() - run->ended_at_us > GRACE_US) {
        look_for_descendants(run);
    }
}

static void report_if_untraced(const struct program_source *run)
{
    struct trace *trace = run->source.trace;
    for (uint32_t id = 0; id < trace->processes->len; id++)
        if (trace_process(trace, id)->pid == run->pid)
            return;
    g_autofree char *path = g_find_program_in_path(run->program);
    const char *reason = path ? untraceable_reason(path) : NULL;
    g_autofree char *executable = only_untraced_executable(run->program, true);
    struct untraced_program program = {
        .only_executable = trace_keep_string(trace, executable),
        .pid = run->pid,
        .parent = NO_ID,
        .command = trace_keep_string(trace, path_last_component(run->program)),
        .reason = reason ? reason : "it did not load libtrace.so, or could not create its ring",
    };
    g_array_append_val(trace->untraced, program);
}

static size_t read_events(struct source *source, struct event *events, size_t capacity)
{
    struct program_source *run = (struct program_source *)source;
    if (source->ended)
        return 0;
    watch_program(run);
    child_reap_orphans();
    planner_print_notes(run->planner);
    size_t count = run->all->operations->read(run->all, events, capacity);
    source->reached_ns = run->all->reached_ns;
    source->bytes_read = run->all->bytes_read;
    source->ended = run->all->ended;
    if (source->ended)
        report_if_untraced(run);
    return count;
}

static void close_program(struct source *source)
{
    struct program_source *run = (struct program_source *)source;
    run->all->operations->close(run->all);
    if (!run->reaped)
        child_reap(true, &run->wait_status);
    planner_stop(run->planner);
    if (run->keeps_rings)
        print_note("the rings are kept in %s", run->folder.path);
    run_folder_close(&run->folder, run->keeps_rings);
    g_free(run->program);
    g_free(run);
}

static char **add_settings(char **environment, const char *folder, char *const *settings)
{
    for (; settings && *settings; settings++) {
        g_auto(GStrv) parts = g_strsplit(*settings, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], true);
    }
    environment = g_environ_setenv(environment, "LIBTRACE_DIR", folder, true);
    environment = g_environ_setenv(environment, "LIBTRACE_RECORDER", "1", true);
    /* A ring that removed itself could be gone before it is found. */
    return g_environ_unsetenv(environment, "LIBTRACE_KEEP");
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < ROOM_FOR_OCAML_BYTES;
}

/* OCaml's runtime ends the program if it cannot create and map its file, so this is
 * never asked of a tree that only happens to hold an OCaml program. */
static bool wants_ocaml_events(const char *program, const struct program_options *options)
{
    return !options->leaves_ocaml_alone && !is_limited(RLIMIT_FSIZE) && !is_limited(RLIMIT_AS) &&
           (options->runs_ocaml || program_is_ocaml(program));
}

static char **ask_for_ocaml_events(char **environment, const char *folder)
{
    environment = g_environ_setenv(environment, "OCAML_RUNTIME_EVENTS_START", "1", true);
    environment = g_environ_setenv(environment, "OCAML_RUNTIME_EVENTS_PRESERVE", "1", true);
    return g_environ_setenv(environment, "OCAML_RUNTIME_EVENTS_DIR", folder, true);
}

static struct source *merge_with_ocaml(const struct program_source *run,
                                       const struct program_options *options)
{
    struct ocaml_source_options reading = {
        .follow = true,
        .watch_folder = run->folder.path,
        .remove_when_read = !options->keeps_rings,
        .numbering = options->ocaml_numbering,
    };
    struct source *all = ocaml_source_new(run->source.trace, &reading);
    ocaml_source_merge_with(all, run->rings);
    return all;
}

static bool launch(struct program_source *run, char *const *argv,
                   const struct program_options *options, GError **error)
{
    g_auto(GStrv) environment = preloads_add(g_get_environ(), argv[0], options->allocator, error);
    if (!environment)
        return false;
    g_autofree char *trace_folder =
        options->trace_folder ? g_strdup(options->trace_folder) : catalog_default_folder(error);
    if (!trace_folder || !run_folder_create(&run->folder, trace_folder, error))
        return false;

    environment = add_settings(environment, run->folder.path, options->settings);
    run->has_ocaml = wants_ocaml_events(argv[0], options);
    if (run->has_ocaml)
        environment = ask_for_ocaml_events(environment, run->folder.path);
    run->inspector = inspector_for_exits(run->source.trace, &options->inspection, run->folder.path);
    run->planner = planner_new(run->folder.path, options->pools);
    g_autofree char *path = g_find_program_in_path(argv[0]);
    if (path && is_cgo_program(path))
        child_adopt_orphans();
    run->pid = child_start(argv, environment, options->output_to_stderr, error);
    planner_start(run->planner);
    if (run->pid < 0 && run->inspector)
        run->inspector->free(run->inspector);
    if (run->pid < 0) {
        planner_stop(run->planner);
        run_folder_close(&run->folder, false);
    }
    return run->pid >= 0;
}

struct source *program_source_open(struct trace *trace, char *const *argv,
                                   const struct program_options *options, GError **error)
{
    static const struct source_operations operations = {
        .read = read_events,
        .stop = stop,
        .close = close_program,
    };
    struct program_source *run = g_new0(struct program_source, 1);
    run->source = (struct source){.operations = &operations, .trace = trace};
    if (!launch(run, argv, options, error)) {
        g_free(run);
        return NULL;
    }
    struct ring_source_options reading = {
        .follow = true,
        .watch_folder = run->folder.path,
        .recorder = true,
        .inspector = run->inspector,
        .remove_when_read = !options->keeps_rings,
        .await_child = true,
    };
    run->rings = ring_source_open(trace, catalog_new(), &reading);
    run->all = run->has_ocaml ? merge_with_ocaml(run, options) : run->rings;
    run->keeps_rings = options->keeps_rings;
    run->program = g_strdup(argv[0]);
    return &run->source;
}

int program_source_wait_status(const struct source *source)
{
    return ((const struct program_source *)source)->wait_status;
}
