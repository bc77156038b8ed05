#include "reader/commands/filter_options.h"

#include "reader/base/units.h"

static struct filter_settings settings = FILTER_EVERYTHING;

static bool option_moment(const struct option_spec *option, const char *text, GError **error)
{
    struct moment *moment = option->target;
    moment->base = *text == '-' ? MOMENT_BEFORE_END : MOMENT_AFTER_START;
    return duration_from_text(text + (*text == '-' || *text == '+'), &moment->distance_ns) ||
           fail(error, "'%s' is not a time, such as 10s after the start or -250ms before the end",
                text);
}

/* Always in hexadecimal, since the kernel's reports of a crash leave out the "0x". */
static bool option_address(const struct option_spec *option, const char *text, GError **error)
{
    const char *digits = g_ascii_strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
    return g_ascii_string_to_unsigned(digits, 16, 1, UINT64_MAX, option->target, NULL) ||
           fail(error, "'%s' is not an address above zero, such as 0x55d0c0a012a0", text);
}

const struct option_group filter_options = {
    "Filters",
    (const struct option_spec[]){
        {"min-size", 0, "SIZE", "Only blocks of at least this size, with their frees", option_size,
         &settings.min_size, NULL},
        {"max-size", 0, "SIZE", "Only blocks of at most this size, with their frees", option_size,
         &settings.max_size, NULL},
        {"from", 0, "TIME", "Start here: 10s is after the start, -10s before the end",
         option_moment, &settings.from, NULL},
        {"to", 0, "TIME", "End here", option_moment, &settings.to, NULL},
        {"process", 0, "PID|NAME", "Only this process; may be repeated", option_texts,
         &settings.processes, NULL},
        {"thread", 0, "TID|NAME", "Only this thread's calls and blocks; may be repeated",
         option_texts, &settings.threads, NULL},
        {"function", 0, "NAME",
         "Only blocks allocated within this function; * and ? are wildcards; may be repeated",
         option_texts, &settings.functions, NULL},
        {"address", 0, "ADDRESS", "Only the blocks that held this address, in hexadecimal",
         option_address, &settings.address, NULL},
        {"older-than", 0, "TIME", "Only blocks that lived at least this long", option_duration,
         &settings.older_than_ns, NULL},
        {"heap", 0, "NAME", "The blocks of this arena or pool, in place of malloc's", option_text,
         &settings.heap, NULL},
        {0},
    },
};

bool end_window_at(const char *text, GError **error)
{
    return option_moment(&(struct option_spec){.target = &settings.to}, text, error);
}

static bool is_after(struct moment a, struct moment b)
{
    if (a.base != b.base)
        return false;
    return a.base == MOMENT_BEFORE_END ? a.distance_ns < b.distance_ns
                                       : a.distance_ns > b.distance_ns;
}

const struct filter_settings *chosen_filters(GError **error)
{
    if (settings.min_size > settings.max_size)
        fail(error, "--min-size is larger than --max-size");
    else if (is_after(settings.from, settings.to))
        fail(error, "--from is later than --to");
    else
        return &settings;
    return NULL;
}
