#include "reader/commands/program_output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "reader/base/messages.h"
#include "reader/base/text.h"
#include "reader/base/units.h"

enum { MOST_LINES = 1000, LONGEST_LINE = 4096, MOST_READS = 16, TAB_WIDTH = 8 };

/* What the user has redirected stays as it is. */
static void divert(struct program_output *output, int standard_fd, int replacement)
{
    int saved = isatty(standard_fd) ? fcntl(standard_fd, F_DUPFD_CLOEXEC, 0) : -1;
    output->saved[standard_fd] = saved;
    if (saved >= 0)
        dup2(replacement, standard_fd);
}

struct program_output *program_output_divert(GError **error)
{
    int fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    bool unlocked = fd >= 0 && grantpt(fd) == 0 && unlockpt(fd) == 0;
    int writer = unlocked ? open(ptsname(fd), O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    int nothing = writer >= 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    if (nothing < 0) {
        fail(error, "cannot make a terminal for the program's output: %s", g_strerror(errno));
        close(writer);
        close(fd);
        return NULL;
    }
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(writer, TIOCSWINSZ, &size);

    struct program_output *output = g_new0(struct program_output, 1);
    output->fd = fd;
    output->open_line = g_string_new(NULL);
    divert(output, STDIN_FILENO, nothing);
    divert(output, STDOUT_FILENO, writer);
    divert(output, STDERR_FILENO, writer);
    close(nothing);
    close(writer);
    return output;
}

void program_output_end_diversion(struct program_output *output)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (output->saved[fd] >= 0) {
            dup2(output->saved[fd], fd);
            close(output->saved[fd]);
        }
    }
}

void program_output_free(struct program_output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    g_queue_clear_full(&output->lines, g_free);
    g_string_free(output->open_line, true);
    g_free(output);
}

static void show_open_line(struct program_output *output)
{
    if (output->shows_open_line)
        g_free(g_queue_pop_tail(&output->lines));
    g_queue_push_tail(&output->lines, text_safe(output->open_line->str));
    output->shows_open_line = true;
    if (output->lines.length > MOST_LINES) {
        g_free(g_queue_pop_head(&output->lines));
        output->dropped++;
    }
}

static void take_byte(struct program_output *output, char byte)
{
    GString *line = output->open_line;
    if (byte == '\t')
        g_string_append_printf(line, "%*s", (int)(TAB_WIDTH - line->len % TAB_WIDTH), "");
    else if (byte && byte != '\n' && byte != '\r')
        g_string_append_c(line, byte);
    if (byte == '\n' || line->len >= LONGEST_LINE) {
        show_open_line(output);
        output->shows_open_line = false;
        g_string_truncate(line, 0);
    }
}

bool program_output_collect(struct program_output *output)
{
    unsigned reads = 0;
    for (char bytes[LONGEST_LINE]; output->fd >= 0 && reads < MOST_READS; reads++) {
        ssize_t count = read(output->fd, bytes, sizeof bytes);
        /* This is how a terminal says that its last writer has gone. */
        if (count < 0 && errno == EIO) {
            close(output->fd);
            output->fd = -1;
        }
        if (count <= 0)
            break;
        for (ssize_t i = 0; i < count; i++)
            take_byte(output, bytes[i]);
    }
    if (reads && output->open_line->len)
        show_open_line(output);
    return reads != 0;
}

void program_output_print(const struct program_output *output, struct output *out)
{
    if (output->dropped)
        print_note("only the last %d lines of the program's output were kept, not the %s before",
                   MOST_LINES, format_count(output->dropped).text);
    for (const GList *line = output->lines.head; line; line = line->next)
        output_printf(out, "%s\n", (const char *)line->data);
    output_flush(out);
}
