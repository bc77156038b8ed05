#include "config.h"

#include "preload/state/settings.h"

#include "preload/system/environment.h"
#include "preload/system/files.h"
#include "preload/system/warning.h"
#include "preload/walker/walker.h"
#include "ringbuf/format/size_text.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/procfs.h"

enum {
    DEFAULT_DEPTH = 256,
    DEFAULT_SAMPLE = 512 << 10,
    LARGEST_SAMPLE = 1 << 30,
};

#define DEFAULT_BUDGET (UINT64_C(8) << 30)

struct settings settings;

static bool read_mode(const char *value)
{
    int mode = trace_mode_from_text(value);
    if (mode >= 0)
        settings.mode = mode;
    return mode >= 0;
}

static bool read_size(const char *value)
{
    return size_from_text(value, &settings.size) && settings.size > 0;
}

static bool read_sample(const char *value)
{
    uint64_t bytes;
    if (!size_from_text(value, &bytes) || bytes < 1 || bytes > LARGEST_SAMPLE)
        return false;
    settings.sample_bytes = (uint32_t)bytes;
    return true;
}

static bool read_budget(const char *value)
{
    uint64_t bytes;
    if (!size_from_text(value, &bytes) || !bytes)
        return false;
    settings.budget = bytes;
    return true;
}

static bool read_depth(const char *value)
{
    uint64_t depth;
    if (!size_from_text(value, &depth) || depth < 1 || depth > WALKER_MAX_DEPTH)
        return false;
    settings.depth = (uint32_t)depth;
    return true;
}

static bool read_clock(const char *value)
{
    int clock = trace_clock_from_text(value);
    if (clock < 0 || (clock == TRACE_CLOCK_TSC && !RING_HAS_TSC))
        return text_is_word(value, "auto");
    settings.clock = clock;
    return true;
}

static bool read_unwind(const char *value)
{
    settings.use_libunwind |= text_is_word(value, "libunwind");
    return text_is_word(value, "libunwind") || text_is_word(value, "auto");
}

static bool read_switch(const char *value, bool *setting)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (text_is_word(value, words[i])) {
            *setting = i % 2;
            return true;
        }
    }
    return false;
}

static bool read_latency(const char *value)
{
    return read_switch(value, &settings.latency);
}

static bool read_free_stacks(const char *value)
{
    return read_switch(value, &settings.free_stacks);
}

static bool read_python(const char *value)
{
    return read_switch(value, &settings.python);
}

static bool read_keep(const char *value)
{
    return read_switch(value, &settings.keep);
}

static bool read_recorder(const char *value)
{
    return read_switch(value, &settings.has_recorder);
}

static const struct {
    const char *name;
    bool (*read)(const char *value);
    const char *expected;
} variables[] = {
    {"LIBTRACE_MODE", read_mode, "full, heap, events, sampled, counters or paused"},
    {"LIBTRACE_SAMPLE", read_sample, "a size from 1 to 1G, such as 512K"},
    {"LIBTRACE_SIZE", read_size, "a size such as 64M or 1.5G"},
    {"LIBTRACE_BUDGET", read_budget, "a size such as 500M or 8G"},
    {"LIBTRACE_DEPTH", read_depth, "a number of frames from 1 to 900"},
    {"LIBTRACE_CLOCK", read_clock,
     RING_HAS_TSC ? "auto, tsc, monotonic or coarse" : "auto, monotonic or coarse"},
    {"LIBTRACE_UNWIND", read_unwind, "auto or libunwind"},
    {"LIBTRACE_PYTHON", read_python, "0 or 1"},
    {"LIBTRACE_LATENCY", read_latency, "0 or 1"},
    {"LIBTRACE_FREE_STACKS", read_free_stacks, "0 or 1"},
    {"LIBTRACE_KEEP", read_keep, "0 or 1"},
    {"LIBTRACE_RECORDER", read_recorder, "0 or 1"},
};

_Static_assert(WALKER_MAX_DEPTH == 900, "the message above states the limit");

/* The kernel uses the TSC only where it has found it steady and the same on every processor. */
static enum trace_clock best_clock(void)
{
    char source[8];
    bool kernel_uses_tsc =
        RING_HAS_TSC &&
        read_small_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                        sizeof source) &&
        text_equals(source, "tsc\n");
    return kernel_uses_tsc ? TRACE_CLOCK_TSC : TRACE_CLOCK_MONOTONIC;
}

static void read_folder(char *const *environment)
{
    struct text folder = text_in(settings.folder, sizeof settings.folder);
    const char *chosen = environment_value(environment, "LIBTRACE_DIR");
    settings.folder_is_default = !chosen || !*chosen;
    if (settings.folder_is_default) {
        const char *temporary = environment_value(environment, "TMPDIR");
        text_set_absolute_path(&folder, temporary && *temporary ? temporary : "/tmp");
        text_add(&folder, "/libtrace-");
        text_add_number(&folder, procfs_outer_user(), 10);
    } else {
        text_set_absolute_path(&folder, chosen);
    }
    if (folder.overflowed)
        settings.folder[0] = '\0';
}

void settings_read(char *const *environment)
{
    settings.mode = MODE_FULL;
    settings.clock = TRACE_CLOCK_COUNT;
    settings.depth = DEFAULT_DEPTH;
    settings.sample_bytes = DEFAULT_SAMPLE;
    settings.budget = DEFAULT_BUDGET;
    settings.keep = true;
    settings.python = true;
#ifndef WALKER_HAS_PORT
    settings.use_libunwind = true;
#endif

    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = environment_value(environment, variables[i].name);
        if (value && *value && !variables[i].read(value))
            warn(variables[i].name, "=", value, " is ignored: expected ", variables[i].expected);
    }
    if (settings.clock == TRACE_CLOCK_COUNT)
        settings.clock = best_clock();
    read_folder(environment);
}
