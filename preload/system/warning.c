#include "preload/system/warning.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "preload/system/signals.h"
#include "preload/system/text.h"
#include "ringbuf/system/syscall.h"

/* A closed pipe or a file size limit must not raise a signal in the program. */
static void write_without_signals(const char *bytes, size_t length)
{
    const struct timespec no_wait = {0};
    struct held_signals signals = signals_hold();
    if (!signals.held)
        return;
    long result = SYSCALL(write, STDERR_FILENO, bytes, length);
    if (result == -EPIPE || result == -EFBIG) {
        uint64_t raised = signal_bit(result == -EPIPE ? SIGPIPE : SIGXFSZ);
        SYSCALL(rt_sigtimedwait, &raised, NULL, &no_wait, sizeof raised);
    }
    signals_release(&signals);
}

struct text *diverted_warnings;

void warn_with_parts(const char *const *parts)
{
    static char buffer[1024];
    struct text line = text_in(buffer, sizeof buffer);
    text_add(&line, "libtrace: ");
    for (; *parts; parts++)
        text_add(&line, *parts);

    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)buffer[i] < ' ')
            buffer[i] = '?';
    if (diverted_warnings) {
        text_add(diverted_warnings, diverted_warnings->length ? "; " : "");
        text_add(diverted_warnings, text_after(buffer, "libtrace: "));
        return;
    }
    buffer[line.length] = '\n';
    write_without_signals(buffer, line.length + 1);
}

const char *(*describe_error)(int error);

const char *error_text(long error)
{
    const char *description = describe_error((int)-error);
    return description ? description : "Unknown error";
}
