#include "reader/commands/input_program.h"

#include "reader/patch/pools.h"
#include "reader/recorder/program_source.h"
#include "ringbuf/format/vocabulary.h"

struct tracing_request {
    struct program_options program;
    bool skips_scan;
    char **settings; /* as in an environment */
};

static struct tracing_request given;

void set_for_program(const char *variable, const char *value)
{
    given.settings = g_environ_setenv(given.settings, variable, value, true);
}

/* The target of such an option is the name of its variable. */
static bool set_variable(const struct option_spec *option, const char *value)
{
    set_for_program(option->target, value);
    return true;
}

static bool setting_choice(const struct option_spec *option, const char *text, GError **error)
{
    int index;
    return parse_choice(option->choices, text, &index, error) &&
           set_variable(option, option->choices[index]);
}

static bool setting_switch(const struct option_spec *option, const char *text, GError **error)
{
    return setting_choice(option, text ? text : "1", error);
}

static bool setting_size(const struct option_spec *option, const char *text, GError **error)
{
    uint64_t bytes;
    return option_size(&(struct option_spec){.target = &bytes}, text, error) &&
           (bytes || fail(error, "the size must be above zero")) && set_variable(option, text);
}

static bool setting_depth(const struct option_spec *option, const char *text, GError **error)
{
    if (!g_ascii_string_to_unsigned(text, 10, 1, MAX_DEPTH_SETTING, NULL, NULL))
        return fail(error, "'%s' is not a number of frames from 1 to %d", text, MAX_DEPTH_SETTING);
    return set_variable(option, text);
}

static bool option_switch(const struct option_spec *option, const char *text, GError **error)
{
    int value = 1;
    if (text && !parse_choice(option->choices, text, &value, error))
        return false;
    *(bool *)option->target = value;
    return true;
}

static bool add_pool(const struct option_spec *option, const char *text, GError **error)
{
    return pools_parse(option->target, text, error);
}

static const char *const clocks[] = {"auto", "tsc", "monotonic", "coarse", NULL};
static const char *const walkers[] = {"auto", "libunwind", NULL};

/* clang-format off */
#define SETTINGS_OF_ANY_PROCESS \
    {"mode", 0, "MODE", "What to record", setting_choice, "LIBTRACE_MODE", mode_names}, \
    {"sample", 0, "SIZE", "Mean allocated bytes between samples", setting_size, \
     "LIBTRACE_SAMPLE", NULL}, \
    {"size", 0, "SIZE", "Capacity of each process's ring", setting_size, "LIBTRACE_SIZE", NULL}, \
    {"budget", 0, "SIZE", "Space for all the rings", setting_size, "LIBTRACE_BUDGET", NULL}, \
    {"depth", 0, "N", "Frames kept of each stack", setting_depth, "LIBTRACE_DEPTH", NULL}, \
    {"clock", 0, "CLOCK", "The source of times", setting_choice, "LIBTRACE_CLOCK", clocks}, \
    {"python", 0, NULL, "Show Python's functions in stacks; --python=0 leaves them out", \
     setting_switch, "LIBTRACE_PYTHON", switch_values}, \
    {"latency", 0, NULL, "Time each allocator call", setting_switch, "LIBTRACE_LATENCY", \
     switch_values}, \
    {"free-stacks", 0, NULL, "Record where each block is freed", setting_switch, \
     "LIBTRACE_FREE_STACKS", switch_values}, \
    {"pool", 0, "ALLOC,FREE", "Trace a pool's functions; NAME:N if the size or block is argument N", \
     add_pool, &given.program.pools, NULL}
/* clang-format on */

const struct option_group attaching_options = {
    "Tracing",
    (const struct option_spec[]){
        SETTINGS_OF_ANY_PROCESS,
        {"dir", 0, "DIR", "Keep the rings in this folder, as the process sees it", option_text,
         &given.program.trace_folder, NULL},
        {0},
    },
};

const struct option_group tracing_options = {
    "Tracing a program",
    (const struct option_spec[]){
        SETTINGS_OF_ANY_PROCESS,
        {"unwind", 0, "WALKER", "How to walk stacks", setting_choice, "LIBTRACE_UNWIND", walkers},
        {"allocator", 0, "NAME", "Run it on jemalloc, mimalloc, tcmalloc or the library at a path",
         option_text, &given.program.allocator, NULL},
        {"dir", 0, "DIR", "Keep the rings under this folder while it runs", option_text,
         &given.program.trace_folder, NULL},
        {"keep", 0, NULL, "Leave the rings there afterwards", option_switch,
         &given.program.keeps_rings, switch_values},
        {"no-scan", 0, NULL, "Do not scan each process for unreachable blocks at its exit",
         option_flag, &given.skips_scan, NULL},
        {"ocaml", 0, NULL, "Turn on the runtime events of any OCaml programs that it starts",
         option_flag, &given.program.runs_ocaml, NULL},
        {"no-ocaml", 0, NULL, "Do not turn on the runtime events of OCaml programs", option_flag,
         &given.program.leaves_ocaml_alone, NULL},
        {0},
    },
};

void reserve_standard_output(void)
{
    given.program.output_to_stderr = true;
}

bool option_json(const struct option_spec *option, const char *text, GError **error)
{
    reserve_standard_output();
    return option_flag(option, text, error);
}

const char *chosen_allocator(void)
{
    return given.program.allocator;
}

static bool refuse_any(const struct option_spec *options, GError **error)
{
    const struct option_spec *option = first_option_given(&(struct option_group){NULL, options});
    return !option ||
           fail(error, "--%s only applies to a program that is run with '--'", option->name);
}

bool check_no_tracing_options(GError **error)
{
    return refuse_any(tracing_options.options, error);
}

bool read_capture_mode(enum trace_mode *mode, GError **error)
{
    const char *name = g_environ_getenv(given.settings, "LIBTRACE_MODE");
    *mode = name ? (enum trace_mode)trace_mode_from_text(name) : MODE_FULL;
    if (!mode_sees_every_call(*mode))
        return fail(error,
                    "a running process is recorded in full, heap or events mode; for %s, use "
                    "'tracereader control' and 'tracereader save -p'",
                    name);
    return refuse_any(tracing_options.options + 1, error); /* all but --mode */
}

struct source *open_program(struct trace *trace, char *const *argv, enum numbering ocaml_numbering,
                            struct inspection_request inspection, GError **error)
{
    given.program.ocaml_numbering = ocaml_numbering;
    if (given.skips_scan)
        inspection.goals &= ~(unsigned)(INSPECT_UNREACHABLE | INSPECT_HOLDERS);
    given.program.inspection = inspection;
    given.program.settings = given.settings;
    return program_source_open(trace, argv, &given.program, error);
}

struct attach_options read_attach_options(const char *library)
{
    return (struct attach_options){library, given.settings, given.program.trace_folder,
                                   given.program.pools};
}
