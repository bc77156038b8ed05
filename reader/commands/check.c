#include "reader/views/check.h"
#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/input_program.h"

static struct limits limits;
static bool as_json;
static struct report_layout layout = {.top = 5, .depth = 8, .merging = MERGE_LINE};

static bool option_limit(const struct option_spec *option, const char *text, GError **error)
{
    ptrdiff_t limit = (uint64_t *)option->target - limits.most;
    limits.given[limit] = true;
    return (limit == LIMIT_ALLOCATIONS ? option_count : option_size)(option, text, error);
}

static const struct option_group limit_options = {
    "Limits for each process",
    (const struct option_spec[]){
        {"max-leaked", 0, "SIZE", "Still allocated at its exit, without the runtimes' own blocks",
         option_limit, &limits.most[LIMIT_LEAKED], NULL},
        {"max-peak", 0, "SIZE", "The heap at its highest", option_limit, &limits.most[LIMIT_PEAK],
         NULL},
        {"max-rss", 0, "SIZE", "Resident memory at its highest", option_limit,
         &limits.most[LIMIT_RSS], NULL},
        {"max-allocations", 0, "N", "The number of allocations", option_limit,
         &limits.most[LIMIT_ALLOCATIONS], NULL},
        {0},
    },
};

static const struct option_group check_options = {
    "Options",
    (const struct option_spec[]){
        {"top", 0, "N", "Show this many sites of each failure (5); 0 shows all", option_count,
         &layout.top, NULL},
        {"frames", 0, "N", "Show this many frames of each site (8); 0 shows all", option_count,
         &layout.depth, NULL},
        {"json", 0, NULL, "Print JSON", option_flag, &as_json, NULL},
        {0},
    },
};

static int run_check(const struct arguments *arguments, GError **error)
{
    if (!first_option_given(&limit_options)) {
        fail(error, "give a limit: --max-leaked, --max-peak, --max-rss or --max-allocations");
        return STATUS_TROUBLE;
    }
    if (as_json)
        reserve_standard_output();
    struct reading reading;
    if (!reading_open(&reading, arguments, false, error))
        return STATUS_TROUBLE;
    struct analysis *analysis =
        analysis_new(reading.stream, reading.input->symbols, chosen_analysis_settings());
    struct check *check = check_new(analysis, &limits);
    reading_run(&reading);

    struct verdict *verdict = check_verdict(check);
    (as_json ? print_verdict_json : print_verdict_text)(standard_output(), analysis, verdict,
                                                        &layout);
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
    .groups = {&limit_options, &check_options, &analysis_options, &input_options, &tracing_options,
               &filter_options},
    .examples =
        {
            {"tracereader check --max-leaked 0 --max-peak 64M -- ./tests", "Guard a CI job."},
            {"tracereader check --max-leaked 0 --process tests -- make check",
             "Leave out make and the shell."},
        },
    .run = run_check,
};
