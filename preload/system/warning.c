#include "preload/system/warning.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "preload/system/text.h"
#include "ringbuf/syscall.h"

static uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* A closed pipe or a file size limit must not raise a signal in the program. */
static void write_without_signals(const char *bytes, size_t length)
{
    const struct timespec no_wait = {0};
    uint64_t blocked = signal_bit(SIGPIPE) | signal_bit(SIGXFSZ);
    uint64_t program_mask;
    if (SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &program_mask, sizeof blocked) != 0)
        return;
    long result = SYSCALL(write, STDERR_FILENO, bytes, length);
    if (result == -EPIPE || result == -EFBIG) {
        uint64_t raised = signal_bit(result == -EPIPE ? SIGPIPE : SIGXFSZ);
        SYSCALL(rt_sigtimedwait, &raised, NULL, &no_wait, sizeof raised);
    }
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &program_mask, NULL, sizeof blocked);
}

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
    buffer[line.length] = '\n';
    write_without_signals(buffer, line.length + 1);
}

const char *error_text(long error)
{
    const char *description = strerrordesc_np((int)-error);
    return description ? description : "Unknown error";
}
