#include "reader/commands/analysis_options.h"
#include "reader/commands/command.h"
#include "reader/commands/help.h"
#include "reader/commands/input_program.h"
#include "reader/views/gaps.h"
#include "reader/views/query_rows.h"

enum { COLUMNS_COLUMN = 14 };

struct query_options {
    bool as_json;
};

static struct query_options given;

static const struct option_group query_group = {
    "Options",
    (const struct option_spec[]){
        {"json", 0, NULL, "Print an array with an object for each row", option_json, &given.as_json,
         NULL},
        {0},
    },
};

static void print_tables(struct output *out)
{
    static const char *const tables[][2] = {
        {"blocks", "pid, tid, address, size, function, file, line, module, stack_id, allocated_ns, "
                   "freed_ns, fate, free_tid, free_stack_id, span_id, weight"},
        {"stacks", "stack_id, and its call site: function, file, line, module"},
        {"frames", "stack_id, depth, function, file, line, module"},
        {"backtraces", "stack_id, backtrace"},
        {"threads", "pid, tid, name, creator_tid"},
        {"processes", "pid, ppid, command, start_ns, end_ns, ending, peak_bytes and more"},
        {"mappings", "pid, tid, address, size, stack_id, mapped_ns, unmapped_ns"},
        {"spans", "pid, tid, span_id, parent_id, name, begin_ns, end_ns and more"},
        {"counters", "pid, tid, name, time_ns, value"},
        {"rss", "pid, time_ns, bytes"},
        {"notes", "note: what the trace lacks"},
    };
    print_help_heading(out, "Tables");
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        print_definition(out, tables[i][0], COLUMNS_COLUMN, tables[i][1]);
}

static bool answer(struct database *database, struct reading *reading, struct analysis *analysis,
                   bool as_json, GError **error)
{
    if (!database_follow(database, analysis, error))
        return false;
    reading_run(reading);
    g_autoptr(GPtrArray) gaps = describe_gaps_of(analysis->tally);
    if (!database_finish(database, gaps, error))
        return false;
    struct row_printer *printer = row_printer_new(standard_output(), as_json);
    bool succeeded = database_run_query(database, print_row, printer, error);
    row_printer_close(printer, succeeded);
    print_gap_notes(analysis->tally);
    return succeeded;
}

static int run_query(const struct arguments *arguments, GError **error)
{
    const char *sql = arguments->operands[0];
    if (!sql || g_file_test(sql, G_FILE_TEST_EXISTS)) {
        fail(error, "give the SQL first, as in: tracereader query 'SELECT count(*) FROM blocks' "
                    "prog.trace");
        return STATUS_TROUBLE;
    }
    struct database *database = database_new(sql, error);
    struct arguments source = {arguments->operands + 1, arguments->program};
    struct reading reading;
    bool answered = false;
    if (database && reading_open(&reading, &source, false, error)) {
        struct analysis *analysis = start_analysis(&reading);
        answered = answer(database, &reading, analysis, given.as_json, error);
        reading_close(&reading);
    }
    g_clear_pointer(&database, database_free);
    return answered ? STATUS_DONE : STATUS_TROUBLE;
}

const struct command query_command = {
    .name = "query",
    .summary = "Ask anything of a trace in SQL",
    .usage = "SQL " INPUT_USAGE,
    .description = "Runs one SQLite statement over the tables below. A block that is still "
                   "allocated has NULL as its freed_ns. Times are nanoseconds of the monotonic "
                   "clock.\n" INPUT_DESCRIPTION,
    .print_more_help = print_tables,
    .groups = {&query_group, &analysis_options, &input_options, &tracing_options, &filter_options},
    .examples =
        {
            {"tracereader query 'SELECT function, sum(size) FROM blocks GROUP BY 1' -- ./prog",
             "Total the bytes of each function."},
            {"tracereader query 'SELECT * FROM blocks WHERE size > 1e6 AND freed_ns IS NULL'",
             "List the newest trace's large blocks that were never freed."},
        },
    .run = run_query,
};
