#include "reader/views/check.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"

struct check_options {
    struct limits limits;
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
    return (limit == LIMIT_ALLOCATIONS ? option_count : option_size)(option, text, error);
}

static const struct option_group limit_options = {
    "Limits for each process",
    (const struct option_spec[]){
        {"max-leaked", 0, "SIZE", "Still allocated at its exit, without the runtimes' own blocks",
         option_limit, &given.limits.most[LIMIT_LEAKED], NULL},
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
        {"top", 0, "N", "Show this many sites of each failure (5); 0 shows all", option_count,
         &given.layout.top, NULL},
        {"frames", 0, "N", "Show this many frames of each site (8); 0 shows all", option_count,
         &given.layout.depth, NULL},
        {"json", 0, NULL, "Print JSON", option_flag, &given.as_json, NULL},
        {0},
    },
};

static int run_check(const struct arguments *arguments, GError **error)
{
    if (!first_option_given(&limit_options)) {
        fail(error, "give a limit: --max-leaked, --max-peak, --max-rss or --max-allocations");
        return STATUS_TROUBLE;
    }
    if (given.as_json)
        reserve_standard_output();
    struct reading reading;
    if (!reading_open(&reading, arguments, false, error))
        return STATUS_TROUBLE;
    struct analysis *analysis =
        analysis_new(reading.stream, reading.input->symbols, chosen_analysis_settings());
    struct check *check = check_new(analysis, &given.limits);
    reading_run(&reading);

    struct verdict *verdict = check_verdict(check);
    (given.as_json ? print_verdict_json : print_verdict_text)(standard_output(), analysis, verdict,
                                                              &given.layout);
    int status = verdict->passed ? STATUS_DONE : STATUS_CHECK_FAILED;
    verdict_free(verdict);
    check_free(check);
    analysis_free(analysis);
    reading_close(&reading);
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
            {"tracereader check --max-leaked 0 --process tests -- make check",
             "Leave out make and the shell."},
        },
    .run = run_check,
};
