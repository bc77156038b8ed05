#include "reader/views/check.h"

#include "reader/analyses/check/earlier_run.h"
#include "reader/base/descriptor.h"
#include "reader/base/messages.h"
#include "reader/base/output_file.h"
#include "reader/base/units.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/export_output.h"
#include "reader/commands/input_program.h"
#include "reader/views/suppression_file.h"

/* With a baseline and no limit. A heap varies a little with paths, buffers and threads. */
enum { USUAL_GROWTH_PERCENT = 5, USUAL_GROWTH_BYTES = 4 << 10 };

struct check_options {
    struct limits limits;
    const char *baseline_path, *suppressions_path;
    bool has_percentage;
    bool as_json;
    struct report_layout layout;
};

static struct check_options given = {.layout = {.top = 5, .depth = 8, .merging = MERGE_LINE}};

static bool option_limit(const struct option_spec *option, const char *text, GError **error)
{
    /* The target's place in the array tells which limit it is. */
    ptrdiff_t limit = (uint64_t *)option->target - given.limits.most;
    g_assert(limit >= 0 && limit < (ptrdiff_t)G_N_ELEMENTS(given.limits.most));
    given.limits.given[limit] = true;
    if (g_str_has_suffix(text, "%")) {
        char *end;
        double percent = g_ascii_strtod(text, &end);
        given.limits.most_growth[limit] = percent / 100;
        given.has_percentage = true;
        return (g_ascii_isdigit(*text) && g_str_equal(end, "%") && percent <= 1e6) ||
               fail(error, "'%s' is not a percentage, such as 5%%", text);
    }
    return (limit == LIMIT_ALLOCATIONS ? option_count : option_size)(option, text, error);
}

static const struct option_group limit_options = {
    "Limits for each process",
    (const struct option_spec[]){
        {"max-leaked", 0, "SIZE", "Unreachable at its exit; without a scan, still allocated",
         option_limit, &given.limits.most[LIMIT_LEAKED], NULL},
        {"max-live", 0, "SIZE", "Still allocated at its exit, without the runtimes' own blocks",
         option_limit, &given.limits.most[LIMIT_LIVE], NULL},
        {"max-peak", 0, "SIZE", "The heap at its highest", option_limit,
         &given.limits.most[LIMIT_PEAK], NULL},
        {"max-rss", 0, "SIZE", "Resident memory at its highest", option_limit,
         &given.limits.most[LIMIT_RSS], NULL},
        {"max-allocations", 0, "N", "The number of allocations", option_limit,
         &given.limits.most[LIMIT_ALLOCATIONS], NULL},
        {0},
    },
};

static const struct option_group check_group = {
    "Options",
    (const struct option_spec[]){
        {"baseline", 0, "FILE",
         "Limit the growth over this earlier trace; a limit may then be a percentage", option_text,
         &given.baseline_path, NULL},
        {"write-suppressions", 0, "FILE", "Write suppressions for the leaks that fail the check",
         option_text, &given.suppressions_path, NULL},
        {"top", 0, "N", "Show this many sites of each failure (5); 0 shows all", option_count,
         &given.layout.top, NULL},
        {"frames", 0, "N", "Show this many frames of each site (8); 0 shows all", option_count,
         &given.layout.depth, NULL},
        {"json", 0, NULL, "Print JSON", option_json, &given.as_json, NULL},
        {0},
    },
};

static bool settle_limits(struct check_options *options, GError **error)
{
    struct limits *limits = &options->limits;
    if (options->has_percentage && !options->baseline_path)
        return fail(error, "a limit in percent needs a --baseline");
    if (first_option_given(&limit_options))
        return true;
    if (!options->baseline_path && !options->suppressions_path)
        return fail(error, "give a limit: --max-leaked, --max-live, --max-peak, --max-rss or "
                           "--max-allocations; or a --baseline");
    limits->given[LIMIT_LEAKED] = true;
    for (enum limit limit = LIMIT_LIVE; options->baseline_path && limit <= LIMIT_PEAK; limit++) {
        limits->given[limit] = true;
        limits->most[limit] = USUAL_GROWTH_BYTES;
        limits->most_growth[limit] = USUAL_GROWTH_PERCENT / 100.0;
    }
    return true;
}

static struct earlier_run *read_baseline(const char *path, GError **error)
{
    struct reading reading;
    if (!reading_open_path(&reading, path, error))
        return NULL;
    struct analysis *analysis = start_analysis(&reading);
    struct limits limits = limits_of_nothing();
    struct check *check = check_new(analysis, &limits);
    reading_run(&reading);
    struct verdict *verdict = check_verdict(check);
    struct earlier_run *run = earlier_run_new(verdict, analysis);
    reading_close(&reading);
    return run;
}

static bool write_suppressions(struct output_file *file, struct analysis *analysis,
                               const struct verdict *verdict, GError **error)
{
    struct output *out = output_new_in_memory();
    unsigned count = print_suppressions(out, analysis, verdict);
    g_autoptr(GBytes) text = output_free_to_bytes(out);
    if (!write_fully(file->fd, g_bytes_get_data(text, NULL), g_bytes_get_size(text))) {
        fail_to(error, "write", file->name);
        output_file_abandon(file);
        return false;
    }
    if (!output_file_keep(file, error))
        return false;
    print_note("wrote %u suppression%s to %s", count, plural(count), given.suppressions_path);
    return true;
}

static int judge(const struct arguments *arguments, GError **error)
{
    struct output_file file = {.fd = -1};
    if (given.suppressions_path && is_recording(given.suppressions_path)) {
        fail(error, "%s is a recording, which --write-suppressions would destroy",
             given.suppressions_path);
        return STATUS_TROUBLE;
    }
    if (given.suppressions_path &&
        !output_file_open_replacement(&file, given.suppressions_path, OUTPUT_SHARED, error))
        return STATUS_TROUBLE;
    if (file.is_stdout)
        reserve_standard_output();
    if (given.limits.given[LIMIT_LEAKED])
        input_inspect_at_exit(INSPECT_UNREACHABLE);
    struct reading reading;
    if (!reading_open(&reading, arguments, false, error)) {
        if (given.suppressions_path)
            output_file_abandon(&file);
        return STATUS_TROUBLE;
    }
    struct analysis *analysis = start_analysis(&reading);
    struct check *check = check_new(analysis, &given.limits);
    reading_run(&reading);

    struct verdict *verdict = check_verdict(check);
    (given.as_json ? print_verdict_json : print_verdict_text)(standard_output(), analysis, verdict,
                                                              &given.layout);
    int status = verdict->passed ? STATUS_DONE : STATUS_CHECK_FAILED;
    output_flush(standard_output());
    if (given.suppressions_path && !write_suppressions(&file, analysis, verdict, error))
        status = STATUS_TROUBLE;
    reading_close(&reading);
    return status;
}

static int run_check(const struct arguments *arguments, GError **error)
{
    if (!settle_limits(&given, error) ||
        (given.baseline_path &&
         !(given.limits.baseline = read_baseline(given.baseline_path, error))))
        return STATUS_TROUBLE;
    int status = judge(arguments, error);
    g_clear_pointer(&given.limits.baseline, earlier_run_free);
    return status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Fail if a process leaks, or uses more memory than it may",
    .usage = INPUT_USAGE,
    .description =
        "Exits with 1 if a process is over a limit, and shows the stacks behind that. It "
        "also does if the program failed, or if the trace cannot show that every "
        "process kept to the limits.\n" INPUT_DESCRIPTION,
    .groups = {&limit_options, &check_group, &analysis_options, &input_options, &tracing_options,
               &filter_options},
    .examples =
        {
            {"tracereader check --max-leaked 0 --max-peak 64M -- ./tests", "Guard a CI job."},
            {"tracereader check --baseline main.trace -- ./tests", "Fail only on what is new."},
            {"tracereader check --max-leaked 0 --process tests -- make check",
             "Leave out make and the shell."},
        },
    .run = run_check,
};
