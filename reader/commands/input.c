#include "reader/commands/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/commands/input_program.h"
#include "reader/commands/input_rings.h"
#include "reader/commands/signals.h"
#include "reader/symbols/symbols.h"
#include "reader/tracefile/trace_reader.h"

static int pid;
static char **debug_folders;

static bool option_folder(const struct option_spec *option, const char *text, GError **error)
{
    if (!g_file_test(text, G_FILE_TEST_IS_DIR))
        return fail(error, "'%s' is not a folder", text);
    return option_texts(option, text, error);
}

const struct option_group input_options = {
    "Source",
    (const struct option_spec[]){
        {"pid", 'p', "PID", "Read a running, preloaded process and its children", option_pid, &pid,
         NULL},
        {"debug-dir", 0, "DIR", "Also look here for binaries and debug files; may be repeated",
         option_folder, &debug_folders, NULL},
        {0},
    },
};

bool input_names_process(void)
{
    return pid != 0;
}

/* Rings are mapped, so whatever is not a regular file or a folder can only be a .trace. */
static bool names_trace_file(const char *path)
{
    if (g_str_equal(path, "-"))
        return true;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return is_trace_file(path) || g_str_has_suffix(path, ".trace");
    return g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
}

static struct source *open_trace_file(struct trace *trace, const char *path, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    const char *name = is_stdin ? "stdin" : path;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        fail(error, "cannot read %s: %s", name, g_strerror(errno));
        return NULL;
    }
    if (isatty(fd)) {
        close(fd);
        fail(error, "%s is a terminal, not a .trace file", name);
        return NULL;
    }
    return trace_reader_open(trace, fd, name, error);
}

static struct source *open_paths(struct trace *trace, char **paths, bool follow, GError **error)
{
    for (char **path = paths; *path; path++) {
        if (!names_trace_file(*path))
            continue;
        if (!paths[1])
            return open_trace_file(trace, *path, error);
        fail(error, "a .trace file is read alone: give %s without other paths", *path);
        return NULL;
    }
    return open_rings_at_paths(trace, paths, follow, error);
}

static struct source *open_source(struct trace *trace, const struct arguments *arguments,
                                  bool follow, GError **error)
{
    char **paths = arguments->operands;
    if ((paths[0] != NULL) + (pid != 0) + (arguments->program != NULL) > 1) {
        fail(error, "give one kind of source: paths, -p PID, or -- PROGRAM");
        return NULL;
    }
    if (arguments->program)
        return open_program(trace, arguments->program, error);
    if (!check_no_tracing_options(error))
        return NULL;
    if (pid)
        return open_rings_of_process(trace, pid, follow, error);
    if (paths[0])
        return open_paths(trace, paths, follow, error);
    return open_newest_rings(trace, follow, error);
}

static bool can_be_read_twice(char *const *paths)
{
    for (; *paths; paths++)
        if (g_str_equal(*paths, "-") ||
            !g_file_test(*paths, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
            return false;
    return true;
}

struct input *input_open(const struct arguments *arguments, bool follow, GError **error)
{
    struct trace *trace = trace_new();
    struct source *source = open_source(trace, arguments, follow, error);
    if (!source) {
        trace_free(trace);
        return NULL;
    }
    /* A program that we run gets Ctrl-C itself, and its end is the end of the stream. */
    if (follow && !arguments->program && source->operations->stop)
        signals_catch_interrupt();
    struct input *input =
        input_from_source(source, arguments->program || (follow && source->operations->stop));
    input->attached = pid != 0;
    if (!input->live && can_be_read_twice(arguments->operands))
        input->arguments = arguments;
    return input;
}

static struct source *open_path(struct trace *trace, const char *path, GError **error)
{
    return open_paths(trace, (char *[]){(char *)path, NULL}, false, error);
}

struct input *input_open_path(const char *path, GError **error)
{
    struct trace *trace = trace_new();
    struct source *source = open_path(trace, path, error);
    if (!source) {
        trace_free(trace);
        return NULL;
    }
    struct input *input = input_from_source(source, false);
    if (can_be_read_twice((char *[]){(char *)path, NULL}))
        input->lone_path = g_strdup(path);
    return input;
}

struct input *input_open_window(uint64_t duration_ns, GError **error)
{
    struct window_options window = {.duration_ns = duration_ns};
    if (!read_window_mode(&window.mode, error))
        return NULL;
    signals_catch_interrupt();
    signals_before_dying(window_close_in_haste);
    struct trace *trace = trace_new();
    struct source *source = open_window_on_process(trace, pid, &window, error);
    if (!source) {
        trace_free(trace);
        return NULL;
    }
    struct input *input = input_from_source(source, true);
    input->attached = true;
    return input;
}

struct input *input_open_copy(int fd, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return input_open_path(path, error);
}

struct source *input_reopen(const struct input *input)
{
    if (!input->arguments && !input->lone_path)
        return NULL;
    struct trace *trace = trace_new();
    struct source *source = input->lone_path ? open_path(trace, input->lone_path, NULL)
                                             : open_source(trace, input->arguments, false, NULL);
    if (!source)
        trace_free(trace);
    return source;
}

struct input *input_from_source(struct source *source, bool live)
{
    struct input *input = g_new(struct input, 1);
    *input = (struct input){
        .trace = source->trace,
        .source = source,
        .symbols = symbols_new(source->trace, (const char *const *)debug_folders),
        .live = live,
        .shows_progress = !live,
    };
    return input;
}

static void print_new_notes(struct input *input)
{
    const GPtrArray *notes = input->trace->notes;
    while (!input->is_quiet && input->notes_printed < notes->len)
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
    input->source->operations->close(input->source);
    print_new_notes(input);
    trace_free(input->trace);
    g_free(input->lone_path);
    g_free(input);
}
