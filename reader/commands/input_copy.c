#include "reader/commands/input_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "reader/commands/signals.h"
#include "reader/stream/stream.h"
#include "reader/tracefile/trace_reader.h"

void input_write_all(struct input *input, struct trace_writer *writer, bool runs_program)
{
    struct source *source = input->source;
    while (!source->ended &&
           (runs_program || !(signals_interrupted() || trace_writer_error(writer)))) {
        struct event events[STREAM_BATCH];
        trace_writer_add(writer, events, source->operations->read(source, events, STREAM_BATCH));
        input_attend(input);
    }
}

static bool fail_to_copy(int cause, GError **error)
{
    return fail(error, "cannot keep a copy of the events in %s: %s", g_get_tmp_dir(),
                g_strerror(cause));
}

static bool copy_events(const struct arguments *arguments, int fd, GError **error)
{
    struct input *input = input_open(arguments, false, error);
    if (!input)
        return false;
    input->is_quiet = true; /* the copy carries the notes */
    struct trace_writer *writer = trace_writer_open(fd, input->trace);
    input_write_all(input, writer, arguments->program != NULL);
    if (!signals_interrupted())
        symbols_resolve_all(input->symbols);
    int cause = trace_writer_close(writer).error;
    input_close(input);
    if (signals_interrupted())
        return fail(error, "interrupted");
    return !cause || fail_to_copy(cause, error);
}

/* -1 unless the arguments name one .trace file and are in order. */
static int open_lone_trace_file(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR) || !is_trace_file(path))
        return -1;
    struct input *input = input_open(arguments, false, NULL);
    if (!input)
        return -1;
    input->is_quiet = true;
    input_close(input);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int input_copy(const struct arguments *arguments, GError **error)
{
    int fd = open_lone_trace_file(arguments);
    if (fd >= 0)
        return fd;
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "tracereader-XXXXXX", NULL);
    fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        fail_to_copy(errno, error);
        return -1;
    }
    unlink(path);
    if (copy_events(arguments, fd, error))
        return fd;
    close(fd);
    return -1;
}
