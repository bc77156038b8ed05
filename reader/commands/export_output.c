#include "reader/commands/export_output.h"

#include <errno.h>
#include <fcntl.h>

#include "reader/tracefile/trace_reader.h"
#include "ringbuf/format/layout.h"

static bool has_file(const struct export_output *output)
{
    return output->out && output->out != standard_output();
}

static bool open_file(struct export_output *output, GError **error)
{
    if (!output_file_open_replacement(&output->file, output->path, OUTPUT_SHARED, error))
        return false;
    if (output->file.is_stdout) {
        output_file_abandon(&output->file);
        output->out = standard_output();
        return true;
    }
    FILE *stream = fdopen(fcntl(output->file.fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!stream) {
        fail_to(error, "write", output->path);
        output_file_abandon(&output->file);
        return false;
    }
    output->out = output_new(stream);
    return true;
}

bool is_recording(const char *path)
{
    return !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           (is_trace_file(path) || g_str_has_suffix(path, RING_SUFFIX));
}

bool export_output_open(struct export_output *output, const struct export_format *format,
                        const char *path, GError **error)
{
    *output = (struct export_output){.path = path, .is_folder = path && format->owns_file};
    if (!path)
        return true;
    if (output->is_folder)
        return output_folder_open(&output->folder, path, format->owns_file, error);
    if (g_str_equal(path, "-") && !format->binary) {
        output->out = standard_output();
        return true;
    }
    if (!open_file(output, error))
        return false;
    if (!is_recording(path))
        return true;
    export_output_abandon(output);
    return fail(error, "%s is a recording, which an export would destroy; give -o another name",
                path);
}

bool export_output_is_stdout(const struct export_output *output)
{
    return output->out == standard_output();
}

/* Returns the errno of the first failed write, or 0. */
static int close_stream(struct export_output *output)
{
    FILE *stream = output->out->file;
    output_flush(output->out);
    int cause = output->out->error;
    g_clear_pointer(&output->out, output_free);
    return fclose(stream) != 0 && !cause ? errno : cause;
}

bool export_output_keep(struct export_output *output, GError **error)
{
    if (output->is_folder)
        return output_folder_keep(&output->folder, error);
    if (!has_file(output))
        return true;
    int cause = close_stream(output);
    if (!cause)
        return output_file_keep(&output->file, error);
    output_file_abandon(&output->file);
    return fail(error, "cannot write %s: %s", output->path, g_strerror(cause));
}

bool export_output_publish(struct export_output *output, GError **error)
{
    if (output->out)
        output_flush(output->out);
    if (!has_file(output) || !output->file.destination)
        return true;
    struct export_output next = {.path = output->path};
    if (!open_file(&next, error))
        return false;
    bool kept = export_output_keep(output, error);
    *output = next;
    return kept;
}

void export_output_abandon(struct export_output *output)
{
    if (output->is_folder)
        output_folder_abandon(&output->folder);
    if (has_file(output)) {
        close_stream(output);
        output_file_abandon(&output->file);
    }
}
