#include "preload/state/program.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "preload/system/files.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/procfs.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

/* The loader's: where the kernel put argc, argv and the environment. */
extern void
    *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static char executable[PATH_MAX];
static char arguments[RING_MAX_TEXT];
static size_t arguments_length;

static char *const *first_arguments(void)
{
    return (char *const *)__libc_stack_end + 1;
}

char *const *program_environment(void)
{
    return environ ? environ : first_arguments() + *(long *)__libc_stack_end + 1;
}

bool program_is_being_loaded(void)
{
    enum { LOADERS_STACK_SIZE = 256 << 10 };
    return !environ &&
           (uintptr_t)__libc_stack_end - (uintptr_t)__builtin_frame_address(0) < LOADERS_STACK_SIZE;
}

bool program_is_privileged(void)
{
    char *const *variable = program_environment();
    while (*variable)
        variable++;
    /* The loader moves what follows a variable that it removes, and leaves NULLs behind. */
    while (!*variable)
        variable++;
    for (const ElfW(auxv_t) *entry = (const void *)variable; entry->a_type; entry++)
        if (entry->a_type == AT_SECURE)
            return entry->a_un.a_val;
    return true;
}

static void remember_executable(void)
{
    /* When the loader is run as a command, it is the one that /proc names. */
    if (getauxval(AT_BASE) &&
        SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", executable, sizeof executable - 1) > 0)
        return;
    const char *path = (const char *)getauxval(AT_EXECFN);
    struct text text = text_in(executable, sizeof executable);
    if (path)
        text_set_absolute_path(&text, path);
}

static uint64_t start_in_file_time;

void program_remember(void)
{
    start_in_file_time = ring_clock_ns(CLOCK_REALTIME_COARSE);
    remember_executable();
    arguments_length = 0;
    for (char *const *argument = first_arguments();
         *argument && arguments_length < sizeof arguments; argument++) {
        struct text copy =
            text_in(arguments + arguments_length, sizeof arguments - arguments_length);
        text_add(&copy, *argument);
        arguments_length += copy.length + 1;
    }
}

uint64_t program_start_in_file_time(void)
{
    return start_in_file_time;
}

const char *program_executable(void)
{
    return executable;
}

bool program_has_argument(bool (*test)(const char *argument))
{
    for (size_t at = 0; at < arguments_length; at += strlen(arguments + at) + 1)
        if (test(arguments + at))
            return true;
    return false;
}

static void describe_process(struct ring_header *header)
{
    static struct procfs procfs;
    struct procfs_process self;
    struct procfs_process parent = {0};
    procfs_init(&procfs);
    if (procfs_read(&procfs, PROCFS_SELF, &self) && self.parent_pid)
        procfs_read(&procfs, self.parent_pid, &parent);
    header->identity.process = (struct ring_process_key){(int32_t)SYSCALL(getpid),
                                                         procfs.pid_namespace, self.start_jiffies};
    header->identity.parent = (struct ring_process_key){(int32_t)SYSCALL(getppid),
                                                        procfs.pid_namespace, parent.start_jiffies};
    if (!header->identity.parent.pid && self.parent_pid)
        procfs_read_own_pid_of(&procfs, self.parent_pid, &header->identity.parent);
    header->stack_start = procfs.pid_namespace ? self.stack_start : (uintptr_t)__libc_stack_end;
    header->monotonic_offset_ns = procfs.offsets.monotonic_ns;
}

void program_describe(struct ring_writer *ring)
{
    struct ring_header *header = ring->header;
    describe_process(header);
    header->executable = ring_table_add_text(ring, executable, strlen(executable));
    header->arguments = ring_table_add_text(ring, arguments, arguments_length);
}
