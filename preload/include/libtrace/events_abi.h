/* The types of <libtrace/events.h>, and how it finds libtrace.so. Include that, not this. Names
 * that end with an underscore are not for programs.
 *
 * Programs keep all of this in their binaries, so it only ever grows at the end. */
#ifndef LIBTRACE_EVENTS_ABI_H
#define LIBTRACE_EVENTS_ABI_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    LIBTRACE_MAX_NAMES = 8192,
    LIBTRACE_MAX_NAME_LENGTH = 255,
    LIBTRACE_MAX_FIELDS = 32,
    LIBTRACE_MAX_PAYLOAD =
        2048, /* numbers take 8 bytes; strings 1, and bytes 2, beyond their own */
    LIBTRACE_TRACEPARENT_SIZE = 56 /* with its NUL */
};

/* Positive once registered, 0 without libtrace.so, or a negative errno. */
typedef int32_t libtrace_event;

typedef uint64_t libtrace_task;
#define LIBTRACE_NO_TASK UINT64_C(0)
#define LIBTRACE_CURRENT_TASK UINT64_MAX

typedef uint64_t libtrace_clock(void);

enum libtrace_type {
    LIBTRACE_INT,
    LIBTRACE_UINT,
    LIBTRACE_DOUBLE,
    LIBTRACE_STRING,
    LIBTRACE_BYTES
};

struct libtrace_field {
    const char *name;
    enum libtrace_type type;
};

/* Made by libtrace_int() and its like. */
struct libtrace_value {
    enum libtrace_type type;
    size_t size;
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        const void *pointer;
    } as;
};

typedef void libtrace_heap_function_(libtrace_event heap, const void *block, size_t size);

/* A counter's value, on a cache line of its own. */
struct libtrace_cell_ {
    int64_t value;
    uint64_t stamp;
    uint64_t padding[6];
};

/* Lets a paused program drop its commonest events, since even an empty call would cost too much. */
struct libtrace_gate_ {
    const uint32_t *mode_word; /* NULL before the first pause, and in a forked child */
    uint32_t paused_word;
    int32_t cell_count;
    struct libtrace_cell_ *cells; /* event N has cells[N - 1] */
    uint64_t stamp;               /* for a cell that is set during the pause */
};

struct libtrace_api_ {
    /* An entry that is added after set_clock must be found within this before it is called. */
    size_t size;
    const struct libtrace_gate_ *gate;
    libtrace_event (*register_type)(const char *, const struct libtrace_field *, size_t);
    void (*instant)(libtrace_event);
    void (*counter)(libtrace_event, int64_t);
    void (*counter_add)(libtrace_event, int64_t);
    int (*label)(const char *);
    int (*write)(libtrace_event, const struct libtrace_value *, size_t);
    void (*begin)(libtrace_event);
    void (*end)(libtrace_event);
    int (*begin_with)(libtrace_event, libtrace_event, const struct libtrace_value *, size_t);
    int (*end_with)(libtrace_event, libtrace_event, const struct libtrace_value *, size_t);
    int (*traceparent)(const char *, char *);
    libtrace_task (*task_mint)(void);
    int (*task_create)(libtrace_task, const char *, const char *);
    void (*task_fork)(libtrace_task, libtrace_task);
    void (*task_switch)(libtrace_task);
    libtrace_task (*task_current)(void);
    void (*task_wait)(libtrace_task);
    void (*task_read)(libtrace_task, libtrace_task);
    void (*task_signal)(libtrace_task, libtrace_task);
    void (*task_resolve)(libtrace_task);
    void (*task_fail)(libtrace_task, const char *);
    void (*task_should_resolve)(libtrace_task);
    void (*scheduler_sleep)(const char *);
    void (*scheduler_wake)(void);
    libtrace_heap_function_ *heap_alloc;
    void (*heap_free)(libtrace_event, const void *);
    void (*heap_reset)(libtrace_event);
    void (*pause)(void);
    void (*resume)(void);
    void (*stop)(void);
    void (*start)(void);
    int (*is_recording)(void);
    const char *(*ring_path)(void);
    uint64_t (*now)(void);
    void (*set_clock)(libtrace_clock *);
};

#if defined(__cplusplus) && __cplusplus >= 201103L
#define LIBTRACE_NULL_ nullptr
#else
#define LIBTRACE_NULL_ NULL
#endif

/* A weak reference cannot find the library: an executable that is not PIE has it resolved when it
 * is linked, and it does not keep -ltrace under --as-needed. dlsym allocates and takes locks. So
 * libtrace.so answers this name of confstr(), which the C library refuses with no system call. */
enum { LIBTRACE_CONFSTR_NAME_ = 0x6c747263 };

struct libtrace_binding_ {
    const struct libtrace_api_ *api;
    int absent;
};

/* One for each executable or shared object. */
extern struct libtrace_binding_ libtrace_bound_;
/* NOLINTNEXTLINE(misc-definitions-in-headers): weak, so the linker keeps one */
__attribute__((weak, visibility("hidden"))) struct libtrace_binding_ libtrace_bound_;

__attribute__((noinline, cold, unused)) static const struct libtrace_api_ *libtrace_bind_(void)
{
    const struct libtrace_api_ *api = LIBTRACE_NULL_;
    char answer[sizeof(void *)];
    int program_errno = errno;
    if (confstr(LIBTRACE_CONFSTR_NAME_, answer, sizeof answer) == sizeof answer)
        memcpy(&api, answer, sizeof answer);
    errno = program_errno;
    __atomic_store_n(&libtrace_bound_.api, api, __ATOMIC_RELAXED);
    if (!api)
        __atomic_store_n(&libtrace_bound_.absent, 1, __ATOMIC_RELAXED);
    return api;
}

/* NULL without libtrace.so. */
static inline const struct libtrace_api_ *libtrace_find_api_(void)
{
    const struct libtrace_api_ *api = __atomic_load_n(&libtrace_bound_.api, __ATOMIC_RELAXED);
    if (api || __atomic_load_n(&libtrace_bound_.absent, __ATOMIC_RELAXED))
        return api;
    return libtrace_bind_();
}

static inline int libtrace_is_closed_(const struct libtrace_gate_ *gate)
{
    const uint32_t *word = __atomic_load_n(&gate->mode_word, __ATOMIC_ACQUIRE);
    return word && __atomic_load_n(word, __ATOMIC_RELAXED) ==
                       __atomic_load_n(&gate->paused_word, __ATOMIC_RELAXED);
}

/* A later addition starts from the value. False if the library has to see to it. */
static inline int libtrace_set_in_pause_(const struct libtrace_gate_ *gate, libtrace_event counter,
                                         int64_t value)
{
    if (!libtrace_is_closed_(gate) || counter <= 0 ||
        counter > __atomic_load_n(&gate->cell_count, __ATOMIC_ACQUIRE))
        return 0;
    struct libtrace_cell_ *cell = &__atomic_load_n(&gate->cells, __ATOMIC_RELAXED)[counter - 1];
    __atomic_store_n(&cell->value, value, __ATOMIC_RELAXED);
    __atomic_store_n(&cell->stamp, __atomic_load_n(&gate->stamp, __ATOMIC_RELAXED),
                     __ATOMIC_RELAXED);
    return 1;
}

static inline void libtrace_ignore_block_(libtrace_event heap, const void *block, size_t size)
{
    (void)heap;
    (void)block;
    (void)size;
}

static inline libtrace_heap_function_ *libtrace_heap_allocator_(void)
{
    const struct libtrace_api_ *api = libtrace_find_api_();
    return api ? api->heap_alloc : libtrace_ignore_block_;
}

/* Only what looks like one is passed on, since it will be put into a request. */
static inline void libtrace_pass_traceparent_(const char *incoming, char *outgoing)
{
    size_t length = incoming ? strspn(incoming, "0123456789abcdef-") : 0;
    if (length == LIBTRACE_TRACEPARENT_SIZE - 1 && !incoming[length])
        memmove(outgoing, incoming, LIBTRACE_TRACEPARENT_SIZE);
    else
        outgoing[0] = '\0';
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` has its own. */
#define LIBTRACE_TELL_(entry, arguments)                        \
    do {                                                        \
        const struct libtrace_api_ *api = libtrace_find_api_(); \
        if (api)                                                \
            (api->entry) arguments;                             \
    } while (0)

#define LIBTRACE_MARK_(entry, event)                            \
    do {                                                        \
        const struct libtrace_api_ *api = libtrace_find_api_(); \
        if (api && !libtrace_is_closed_(api->gate))             \
            (api->entry)(event);                                \
    } while (0)

#define LIBTRACE_ASK_(entry, arguments)                         \
    __extension__({                                             \
        const struct libtrace_api_ *api = libtrace_find_api_(); \
        api ? (api->entry)arguments : 0;                        \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

#define LIBTRACE_PASTE_(left, right) left##right
#define LIBTRACE_JOIN_(left, right) LIBTRACE_PASTE_(left, right)
#define LIBTRACE_UNWRAP_(...) __VA_ARGS__

#define LIBTRACE_WITH_VALUES_(function, events, ...)                    \
    __extension__({                                                     \
        const struct libtrace_value libtrace_values_[] = {__VA_ARGS__}; \
        function(LIBTRACE_UNWRAP_ events, libtrace_values_,             \
                 sizeof libtrace_values_ / sizeof *libtrace_values_);   \
    })

#ifdef __cplusplus
}
#endif

#endif
