#include "preload/sandbox/filters.h"

#include <linux/audit.h>

#include "preload/sandbox/environment_room.h"
#include "preload/system/environment.h"
#include "preload/system/text.h"
#include "ringbuf/system/syscall.h"

#define VARIABLE "LIBTRACE_SECCOMP"
#define ASSIGNMENT VARIABLE "="

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE 0 /* which filters refuse */
#endif

enum { FILTER_MARK = ',', ROOM = BPF_MAXINSNS * BPF_TEXT_PER_INSTRUCTION + 64 };

/* The variable's assignment. Each filter follows a mark, which is stored last. */
static char assignment[sizeof ASSIGNMENT + ROOM];
static char *const filters = assignment + sizeof ASSIGNMENT - 1;
static _Atomic size_t used;

/* Where madvise is forbidden, every hook asks for the pid. */
static atomic_bool getpid_is_allowed;

/* An empty program allows nothing, so it stands for the filters that did not fit. */
static const char all_forbidden[] = ASSIGNMENT ",";

static bool text_allows(const char *text, long number, const long *arguments)
{
    struct seccomp_data call = {
        .nr = (int)number,
        .arch = OWN_ARCHITECTURE,
        .instruction_pointer = (uintptr_t)raw_syscall,
    };
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        call.args[i] = (unsigned long)arguments[i];
    return bpf_allows(text, &call);
}

/* The first filter at or after `text`, or NULL. */
static char *filter_from(char *text)
{
    /* A thread that sees a mark must see the filter behind it. */
    for (char *end = filters + used; text < end; text++)
        if (__atomic_load_n(text, __ATOMIC_ACQUIRE) == FILTER_MARK)
            return text + 1;
    return NULL;
}

static bool all_allow(long number, const long *arguments)
{
    if (number == SYS_getpid && getpid_is_allowed)
        return true;
    for (char *text = filter_from(filters); text; text = filter_from(text))
        if (!text_allows(text, number, arguments))
            return false;
    if (number == SYS_getpid)
        getpid_is_allowed = true;
    return true;
}

static void begin_guarding(void)
{
    for (size_t i = 0; i < sizeof ASSIGNMENT - 1; i++)
        assignment[i] = ASSIGNMENT[i];
    getpid_is_allowed = false;
    syscall_guard = all_allow;
}

void filters_inherit(char *const *environment)
{
    const char *value = environment_value(environment, VARIABLE);
    if (!value || *value != FILTER_MARK)
        return;
    struct text copy = text_in(filters, ROOM);
    text_add(&copy, value);
    used = copy.length;
    syscalls_forbidden = copy.overflowed;
    begin_guarding();
}

static bool is_copy_of(const char *text, const struct sock_fprog *program)
{
    char expected[BPF_TEXT_PER_INSTRUCTION + 1] = "";
    for (size_t i = 0; text && i < program->len; i++) {
        bpf_to_text(expected, &program->filter[i], 1);
        text = text_after(text, expected);
    }
    return text && bpf_length(text) == 0;
}

struct filter_copy filters_copy(const struct sock_fprog *program)
{
    /* Each thread of a pool may install the same one. */
    for (char *text = filter_from(filters); text; text = filter_from(text))
        if (is_copy_of(text, program))
            return (struct filter_copy){text, false};

    size_t size = 1 + (size_t)program->len * BPF_TEXT_PER_INSTRUCTION;
    size_t start = used;
    do {
        if (start + size > ROOM)
            return (struct filter_copy){NULL, true};
    } while (!atomic_compare_exchange_weak(&used, &start, start + size));
    bpf_to_text(filters + start + 1, program->filter, program->len);
    return (struct filter_copy){filters + start + 1, true};
}

bool filter_allows(const struct filter_copy *copy, long number, const long *arguments)
{
    return copy->text && text_allows(copy->text, number, arguments);
}

void filters_obey(const struct filter_copy *copy)
{
    if (copy->text)
        __atomic_store_n(copy->text - 1, FILTER_MARK, __ATOMIC_RELEASE);
    else
        syscalls_forbidden = true;
    begin_guarding();
}

void filters_withdraw(const struct filter_copy *copy)
{
    const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (copy->text && copy->is_new)
        bpf_to_text(copy->text, &allow, 1);
}

bool filters_are_passed_in(char *const *environment)
{
    return syscall_guard && !environment_drops_preload(environment);
}

char *filters_assignment(void)
{
    return syscalls_forbidden ? (char *)all_forbidden : assignment;
}

size_t filters_environment_size(char *const *environment)
{
    if (!filters_are_passed_in(environment))
        return 0;
    size_t count = 0;
    while (environment[count])
        count++;
    return (count + 2) * sizeof *environment;
}

char *const *filters_add_to_environment(char **copy, char *const *environment)
{
    char **end = copy;
    for (; *environment; environment++)
        if (!text_after(*environment, ASSIGNMENT))
            *end++ = *environment;
    *end++ = filters_assignment();
    *end = NULL;
    return copy;
}

int filters_spawn(__typeof__(posix_spawn) *spawn, pid_t *child, const char *program,
                  const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                  char *const *arguments, char *const *environment)
{
    char **room = environment_room_take(filters_environment_size(environment));
    int error = spawn(child, program, actions, attributes, arguments,
                      ENVIRONMENT_WITH_FILTERS(environment, room));
    environment_room_give_back(room);
    return error;
}
