#include "reader/commands/input.h"

#include <fcntl.h>

#include "reader/base/messages.h"
#include "reader/commands/input_program.h"
#include "reader/commands/input_rings.h"
#include "reader/commands/signals.h"
#include "reader/inspect/status.h"
#include "reader/recorder/capture.h"
#include "reader/sources/ring/find_process.h"
#include "reader/symbols/symbols.h"

struct source_options {
    int pid;
    bool keeps_watching;
    char **debug_folders;
    enum numbering numbering;
    unsigned goals_at_exit, goals_now; /* enum inspection_goal */
};

static struct source_options given;

static bool option_ocaml_version(const struct option_spec *option, const char *text, GError **error)
{
    if (!g_str_has_prefix(text, "5.") || !g_ascii_isdigit(text[2]))
        return fail(error, "'%s' is not a version of OCaml 5, such as 5.2", text);
    *(enum numbering *)option->target =
        g_ascii_strtoull(text + 2, NULL, 10) < 3 ? NUMBERING_BEFORE_5_3 : NUMBERING_SINCE_5_3;
    return true;
}

static bool option_folder(const struct option_spec *option, const char *text, GError **error)
{
    if (!g_file_test(text, G_FILE_TEST_IS_DIR))
        return fail(error, "'%s' is not a folder", text);
    return option_texts(option, text, error);
}

const struct option_group input_options = {
    "Source",
    (const struct option_spec[]){
        {"pid", 'p', "PID", "Read a running, preloaded process and its children", option_pid,
         &given.pid, NULL},
        {"debug-dir", 0, "DIR", "Also look here for binaries and debug files; may be repeated",
         option_folder, &given.debug_folders, NULL},
        {"ocaml-version", 0, "5.N", "Name collector phases as this OCaml does; seldom needed",
         option_ocaml_version, &given.numbering, NULL},
        {0},
    },
};

void input_keep_watching_folders(void)
{
    given.keeps_watching = true;
}

void input_inspect_at_exit(unsigned goals)
{
    given.goals_at_exit |= goals;
}

void input_inspect(unsigned goals)
{
    given.goals_at_exit |= goals;
    given.goals_now |= goals;
}

static struct inspection_request request_for(unsigned goals)
{
    return (struct inspection_request){goals, (const char *const *)given.debug_folders};
}

bool input_names_process(void)
{
    return given.pid != 0;
}

/* The descriptor stays open, since names may be looked up after the process has ended. */
static void hold_root_of_process(struct trace *trace)
{
    int fd = proc_open(proc_live_thread(given.pid), "root", O_PATH);
    if (fd >= 0) {
        g_autofree char *root = g_strdup_printf("/proc/self/fd/%d", fd);
        trace->process_root = trace_keep_string(trace, root);
    }
}

static struct source *open_existing(struct trace *trace, char *const *paths, bool follow,
                                    unsigned goals_now, GError **error)
{
    struct open_options options = {.follow = follow,
                                   .keeps_watching = given.keeps_watching,
                                   .ocaml_numbering = given.numbering};
    if (paths[0])
        return source_open_paths(trace, paths, &options, error);
    if (!given.pid)
        return open_newest_rings(trace, &options, error);
    hold_root_of_process(trace);
    struct inspection_request request = request_for(goals_now);
    options.inspector = inspector_for_now(trace, &request);
    return source_open_process(trace, given.pid, &options, error);
}

/* Takes over both. NULL if `source` is. */
static struct input *input_new(struct trace *trace, struct source *source, bool live)
{
    if (!source) {
        trace_free(trace);
        return NULL;
    }
    struct input *input = g_new(struct input, 1);
    *input = (struct input){
        .trace = trace,
        .source = source,
        .symbols = symbols_new(trace, (const char *const *)given.debug_folders),
        .live = live,
        .shows_progress = !live,
    };
    return input;
}

static bool can_be_read_twice(char *const *paths)
{
    for (; *paths; paths++)
        if (g_str_equal(*paths, "-") ||
            !g_file_test(*paths, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
            return false;
    return true;
}

static struct input *input_of_existing(char *const *paths, bool follow, GError **error)
{
    struct trace *trace = trace_new();
    struct source *source = open_existing(trace, paths, follow, given.goals_now, error);
    struct input *input = input_new(trace, source, source && follow && source->operations->stop);
    if (!input)
        return NULL;
    input->attached = !paths[0] && given.pid;
    if (input->live)
        signals_catch_interrupt();
    else if (can_be_read_twice(paths))
        input->paths = g_strdupv((char **)paths);
    return input;
}

struct input *input_open(const struct arguments *arguments, bool follow, GError **error)
{
    char **paths = arguments->operands, **program = arguments->program;
    if ((paths[0] != NULL) + (given.pid != 0) + (program != NULL) > 1) {
        fail(error, "give one kind of source: paths, -p PID, or -- PROGRAM");
        return NULL;
    }
    if (!program)
        return check_no_tracing_options(error) ? input_of_existing(paths, follow, error) : NULL;
    /* It gets Ctrl-C itself, and its end is the end of the stream. */
    struct trace *trace = trace_new();
    struct source *source =
        open_program(trace, program, given.numbering, request_for(given.goals_at_exit), error);
    return input_new(trace, source, true);
}

struct input *input_open_path(const char *path, GError **error)
{
    return input_of_existing((char *[]){(char *)path, NULL}, false, error);
}

struct input *input_open_capture(uint64_t duration_ns, GError **error)
{
    struct capture_options capture = {.duration_ns = duration_ns};
    if (!read_capture_mode(&capture.mode, error))
        return NULL;
    signals_catch_interrupt();
    signals_before_dying(capture_end_in_haste);
    struct trace *trace = trace_new();
    hold_root_of_process(trace);
    struct input *input = input_new(trace, capture_open(trace, given.pid, &capture, error), true);
    if (input)
        input->attached = true;
    return input;
}

struct source *input_reopen(const struct input *input)
{
    if (!input->paths)
        return NULL;
    struct trace *trace = trace_new();
    struct source *source = open_existing(trace, input->paths, false, 0, NULL);
    if (!source)
        trace_free(trace);
    return source;
}

static void print_new_notes(struct input *input)
{
    const GPtrArray *notes = input->trace->notes;
    while (input->notes_printed < notes->len)
        print_note("%s", (const char *)g_ptr_array_index(notes, input->notes_printed++));
}

void input_stop(struct input *input)
{
    if (!input->stopping && input->source->operations->stop)
        input->source->operations->stop(input->source);
    input->stopping = true;
}

void input_attend(struct input *input)
{
    struct source *source = input->source;
    print_new_notes(input);
    if (source->ended)
        progress_end();
    else if (input->shows_progress)
        progress_show(source->bytes_read, source->bytes_in_all);

    if (signals_interrupted())
        input_stop(input);
}

void input_close(struct input *input)
{
    progress_end();
    symbols_free(input->symbols);
    if (input->source)
        input->source->operations->close(input->source);
    print_new_notes(input);
    trace_free(input->trace);
    g_strfreev(input->paths);
    g_free(input);
}
