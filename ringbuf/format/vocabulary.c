#include "ringbuf/format/vocabulary.h"

#include "ringbuf/format/size_text.h"

const char *const mode_names[MODE_COUNT + 1] = {
    [MODE_FULL] = "full",         [MODE_EVENTS] = "events", [MODE_SAMPLED] = "sampled",
    [MODE_COUNTERS] = "counters", [MODE_PAUSED] = "paused", [MODE_HEAP] = "heap",
};

static const char *const clock_names[TRACE_CLOCK_COUNT] = {
    [TRACE_CLOCK_TSC] = "tsc",
    [TRACE_CLOCK_MONOTONIC] = "monotonic",
    [TRACE_CLOCK_COARSE] = "coarse",
};

static const char *const call_names[CALL_COUNT] = {
    [CALL_NONE] = "unknown",
    [CALL_MALLOC] = "malloc",
    [CALL_CALLOC] = "calloc",
    [CALL_REALLOC] = "realloc",
    [CALL_REALLOCARRAY] = "reallocarray",
    [CALL_POSIX_MEMALIGN] = "posix_memalign",
    [CALL_ALIGNED_ALLOC] = "aligned_alloc",
    [CALL_MEMALIGN] = "memalign",
    [CALL_VALLOC] = "valloc",
    [CALL_PVALLOC] = "pvalloc",
    [CALL_NEW] = "new",
    [CALL_NEW_ARRAY] = "new[]",
    [CALL_FREE] = "free",
    [CALL_FREE_SIZED] = "free_sized",
    [CALL_FREE_ALIGNED_SIZED] = "free_aligned_sized",
    [CALL_DELETE] = "delete",
    [CALL_DELETE_ARRAY] = "delete[]",
    [CALL_MMAP] = "mmap",
    [CALL_MUNMAP] = "munmap",
    [CALL_MREMAP] = "mremap",
    [CALL_BRK] = "brk",
    [CALL_SBRK] = "sbrk",
    [CALL_FORK] = "fork",
    [CALL_VFORK] = "vfork",
    [CALL_POSIX_SPAWN] = "posix_spawn",
    [CALL_SYSTEM] = "system",
    [CALL_POPEN] = "popen",
    [CALL_JEMALLOC] = "jemalloc",
    [CALL_MIMALLOC] = "mimalloc",
    [CALL_TCMALLOC] = "tcmalloc",
};

static int find_name(const char *const *names, int count, const char *text)
{
    for (int i = 0; i < count; i++)
        if (text_is_word(text, names[i]))
            return i;
    return -1;
}

const char *trace_mode_name(unsigned mode)
{
    return mode < MODE_COUNT ? mode_names[mode] : "unknown";
}

const char *trace_clock_name(unsigned clock)
{
    return clock < TRACE_CLOCK_COUNT ? clock_names[clock] : "unknown";
}

const char *trace_call_name(unsigned call)
{
    return call < CALL_COUNT ? call_names[call] : "unknown";
}

int trace_mode_from_text(const char *text)
{
    return find_name(mode_names, MODE_COUNT, text);
}

int trace_clock_from_text(const char *text)
{
    return find_name(clock_names, TRACE_CLOCK_COUNT, text);
}
