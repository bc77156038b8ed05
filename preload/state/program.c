#include "preload/state/program.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "preload/system/files.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

enum { FIELDS_FROM_NAME_TO_START_TIME = 20 };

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

void program_remember(void)
{
    remember_executable();
    for (char *const *argument = first_arguments();
         *argument && arguments_length < sizeof arguments; argument++) {
        struct text copy =
            text_in(arguments + arguments_length, sizeof arguments - arguments_length);
        text_add(&copy, *argument);
        arguments_length += copy.length + 1;
    }
}

const char *program_executable(void)
{
    return executable;
}

static uint64_t start_jiffies_of(int32_t pid)
{
    static char buffer[512];
    /* The main thread's own file is quick to read, however many threads there are. */
    struct text path = text_in(buffer, sizeof buffer);
    text_add(&path, "/proc/");
    text_add_number(&path, (uint64_t)pid, 10);
    text_add(&path, "/task/");
    text_add_number(&path, (uint64_t)pid, 10);
    text_add(&path, "/stat");

    static char status[512];
    read_small_file(path.bytes, status, sizeof status);
    const char *field = strrchr(status, ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START_TIME; i++)
        field = strchr(field + 1, ' ');
    return field ? text_to_number(field) : 0;
}

static uint32_t pid_namespace(void)
{
    char link[32] = "";
    SYSCALL(readlinkat, AT_FDCWD, "/proc/self/ns/pid", link, sizeof link - 1);
    const char *number = text_after(link, "pid:[");
    return number ? (uint32_t)text_to_number(number) : 0;
}

static struct ring_process_key key_of(int32_t pid, uint32_t namespace)
{
    return (struct ring_process_key){pid, namespace, start_jiffies_of(pid)};
}

void program_describe(struct ring_writer *ring)
{
    struct ring_header *header = ring->header;
    uint32_t namespace = pid_namespace();
    header->identity.process = key_of((int32_t)SYSCALL(getpid), namespace);
    header->identity.parent = key_of((int32_t)SYSCALL(getppid), namespace);
    header->executable = ring_table_add_text(ring, executable, strlen(executable));
    header->arguments = ring_table_add_text(ring, arguments, arguments_length);
}
