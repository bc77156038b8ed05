#include "reader/sql/tables.h"

#include "reader/base/containers.h"
#include "reader/base/text.h"

#define CODE_DEFINITIONS "function TEXT, file TEXT, line INTEGER, module TEXT"
#define THREAD_DEFINITIONS "pid INTEGER, tid INTEGER, process_id INTEGER, thread_id INTEGER"

static const struct {
    const char *name, *definition;
} schema[TABLE_COUNT] = {
    [TABLE_PROCESSES] = {"processes",
                         "(process_id INTEGER PRIMARY KEY, pid INTEGER, ppid INTEGER, "
                         "command TEXT, executable TEXT, command_line TEXT, start_ns INTEGER, "
                         "end_ns INTEGER, ending TEXT, exit_status INTEGER, signal INTEGER, "
                         "allocations INTEGER, frees INTEGER, bytes_allocated INTEGER, "
                         "peak_bytes INTEGER, live_bytes INTEGER, peak_rss_bytes INTEGER, "
                         "complete INTEGER)"},
    [TABLE_THREADS] = {"threads", "(" THREAD_DEFINITIONS " PRIMARY KEY, name TEXT, "
                                  "creator_tid INTEGER)"},
    [TABLE_STACKS] = {"stacks", "(stack_id INTEGER PRIMARY KEY, " CODE_DEFINITIONS ")"},
    [TABLE_CODES] = {"codes", "(code_id INTEGER PRIMARY KEY, " CODE_DEFINITIONS ")"},
    [TABLE_STACK_CODES] = {"stack_codes", "(stack_id INTEGER, depth INTEGER, code_id INTEGER, "
                                          "PRIMARY KEY (stack_id, depth)) WITHOUT ROWID"},
    [TABLE_MAPPINGS] = {"mappings", "(" THREAD_DEFINITIONS ", address INTEGER, size INTEGER, "
                                    "stack_id INTEGER, mapped_ns INTEGER, unmapped_ns INTEGER)"},
    [TABLE_SPANS] = {"spans", "(" THREAD_DEFINITIONS ", span_id INTEGER PRIMARY KEY, "
                              "parent_id INTEGER, name TEXT, task INTEGER, begin_ns INTEGER, "
                              "end_ns INTEGER, cut TEXT, allocations INTEGER, "
                              "bytes_allocated INTEGER)"},
    [TABLE_COUNTERS] = {"counters",
                        "(" THREAD_DEFINITIONS ", name TEXT, time_ns INTEGER, value INTEGER)"},
    [TABLE_RSS] = {"rss", "(pid INTEGER, process_id INTEGER, time_ns INTEGER, bytes INTEGER)"},
    [TABLE_NOTES] = {"notes", "(note TEXT)"},
};

static const char views[] =
    "CREATE VIEW frames AS SELECT stack_id, depth, function, file, line, module "
    "FROM stack_codes JOIN codes USING (code_id);"
    "CREATE VIEW backtraces AS SELECT stack_id, "
    "(SELECT group_concat(function, ' < ') FROM (SELECT function FROM frames "
    "WHERE frames.stack_id = stacks.stack_id ORDER BY depth)) AS backtrace FROM stacks;";

/* A query can read a table only by its name or a view's. A match by chance costs only time. */
static bool is_wanted(enum table_id table, const char *query)
{
    if (!query)
        return true;
    if (strcasestr(query, "backtraces") && table == TABLE_STACKS)
        return true;
    if (strcasestr(query, "backtraces") || strcasestr(query, "frames"))
        if (table == TABLE_CODES || table == TABLE_STACK_CODES)
            return true;
    return strcasestr(query, schema[table].name) != NULL;
}

static int prepare_insert(struct tables *tables, enum table_id table)
{
    g_autofree char *select = g_strconcat("SELECT * FROM ", schema[table].name, NULL);
    g_autoptr(GString) insert = g_string_new(NULL);
    sqlite3_stmt *all = NULL;
    sqlite3_prepare_v2(tables->connection, select, -1, &all, NULL);
    g_string_printf(insert, "INSERT INTO %s VALUES (?", schema[table].name);
    for (int i = 1; i < sqlite3_column_count(all); i++)
        g_string_append(insert, ", ?");
    sqlite3_finalize(all);
    return sqlite3_prepare_v2(tables->connection, g_string_append_c(insert, ')')->str, -1,
                              &tables->inserts[table], NULL);
}

int tables_init(struct tables *tables, sqlite3 *connection, const char *query)
{
    *tables = (struct tables){.connection = connection, .stacks = g_hash_table_new(NULL, NULL)};
    g_autoptr(GString) script = g_string_new(NULL);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        g_string_append_printf(script, "CREATE TABLE %s %s;", schema[i].name, schema[i].definition);
    int status = sqlite3_exec(connection, g_string_append(script, views)->str, NULL, NULL, NULL);
    for (enum table_id table = 0; table < TABLE_COUNT && status == SQLITE_OK; table++)
        if (is_wanted(table, query))
            status = prepare_insert(tables, table);
    return status;
}

void tables_clear(struct tables *tables)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        sqlite3_finalize(tables->inserts[i]);
    g_hash_table_unref(tables->stacks);
    g_free(tables->failure);
}

/* Inserting. */

static void bind_value(sqlite3_stmt *insert, int index, struct sql_value value)
{
    if (value.type == SQL_INTEGER)
        sqlite3_bind_int64(insert, index, value.integer);
    else if (value.type == SQL_TEXT)
        sqlite3_bind_text(insert, index, g_utf8_make_valid(value.text, -1), -1, g_free);
    else
        sqlite3_bind_null(insert, index);
}

static void insert_row(struct tables *tables, enum table_id table, const struct sql_value *values,
                       size_t count)
{
    sqlite3_stmt *insert = tables->inserts[table];
    if (!insert || tables->failure)
        return;
    g_assert(count == (size_t)sqlite3_bind_parameter_count(insert));
    for (size_t i = 0; i < count; i++)
        bind_value(insert, (int)i + 1, values[i]);
    if (sqlite3_step(insert) != SQLITE_DONE)
        tables->failure = g_strdup(sqlite3_errmsg(tables->connection));
    sqlite3_reset(insert);
}

#define INSERT(tables, table, ...)                               \
    do {                                                         \
        const struct sql_value values[] = {__VA_ARGS__};         \
        insert_row(tables, table, values, G_N_ELEMENTS(values)); \
    } while (0)

/* For THREAD_DEFINITIONS and CODE_DEFINITIONS. */
#define THREAD_VALUES(trace, thread)                                                       \
    sql_integer(trace_process(trace, (thread)->process)->pid), sql_integer((thread)->tid), \
        sql_number((thread)->process), sql_number((thread)->id)
#define CODE_VALUES(code) (code)[0], (code)[1], (code)[2], (code)[3]

/* Rows that come with the stream. */

static void add_mapping(struct tables *tables, const struct step *step)
{
    const struct trace *trace = stream_trace(tables->stream);
    const struct block *range = &step->released;
    g_hash_table_add(tables->stacks, GUINT_TO_POINTER(range->stack));
    INSERT(tables, TABLE_MAPPINGS, THREAD_VALUES(trace, trace_thread(trace, range->thread)),
           sql_number(range->address), sql_number(range->size),
           sql_number_if(range->stack != NO_STACK, range->stack), sql_number(range->time_ns),
           sql_number_if(step->cause == CAUSE_CALL, step->event->time_ns));
}

static void add_reading(struct tables *tables, const struct event *event)
{
    const struct trace *trace = stream_trace(tables->stream);
    if (event->kind == EVENT_COUNTER)
        INSERT(tables, TABLE_COUNTERS, THREAD_VALUES(trace, trace_thread(trace, event->thread)),
               sql_text(trace_name(trace, event->name_id)->text), sql_number(event->time_ns),
               sql_integer(event->counter.value));
    else if (event->kind == EVENT_RSS)
        INSERT(tables, TABLE_RSS, sql_integer(trace_process(trace, event->process)->pid),
               sql_number(event->process), sql_number(event->time_ns),
               sql_number(event->rss.bytes));
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct tables *tables = state;
    if (!stream_window_is_open(tables->stream))
        return;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_MAPPING)
            add_mapping(tables, step);
        else if (step->flags & STEP_SHOWN && !event_is_heap_call(step->event))
            add_reading(tables, step->event);
    }
}

static void add_span(void *state, struct span *span)
{
    struct tables *tables = state;
    const struct trace *trace = stream_trace(tables->stream);
    if (!span->shown)
        return;
    bool counted = span->counts_every_call && span->cut == SPAN_WHOLE;
    INSERT(tables, TABLE_SPANS, THREAD_VALUES(trace, trace_thread(trace, span->thread)),
           sql_number(span->id), span->parent ? sql_number(span->parent->id) : SQL_NO_VALUE,
           sql_text(trace_name(trace, span->name)->text), sql_number_if(span->task, span->task),
           sql_number_if(span->cut != SPAN_NO_BEGINNING, span->begin_ns),
           sql_number_if(span->cut == SPAN_WHOLE || span->cut == SPAN_NO_BEGINNING, span->end_ns),
           sql_text(span_cut_name(span->cut)), sql_number_if(counted, span->allocations),
           sql_number_if(counted, span->bytes_allocated));
}

void tables_follow(struct tables *tables, struct stream *stream)
{
    tables->stream = stream;
    stream_add_consumer(stream, take_steps, tables);
    stream_follow_spans(stream, &(struct span_observer){.end = add_span, .state = tables});
}

/* Rows that come at the end. */

static struct sql_value figure_value(struct figure figure)
{
    return sql_number_if(figure.known, figure.value);
}

static void add_process(struct tables *tables, const struct process_stats *entry)
{
    const struct process *process = entry->process;
    const struct figures *figures = &entry->figures;
    g_autofree char *command_line = text_command_line(process->argv);
    uint64_t status = (uint64_t)process->exit_status;
    bool has_every_row = !figures->gaps && figures_are_complete(figures);
    INSERT(tables, TABLE_PROCESSES, sql_number(process->id), sql_integer(process->pid),
           sql_integer(process->ppid), sql_text(process->command), sql_text(process->executable),
           sql_text(command_line), sql_number(process->start_ns),
           sql_number_if(process->end != END_RUNNING, process->end_ns),
           sql_text(process_end_name(process->end)),
           sql_number_if(process->end == END_EXIT && process->exit_status >= 0, status),
           sql_number_if(process->end == END_SIGNAL, status), figure_value(figures->allocations),
           figure_value(figures->frees), figure_value(figures->bytes_allocated),
           figure_value(figures->peak_bytes), figure_value(figures->live_bytes),
           figure_value(figures->peak_rss_bytes), sql_integer(has_every_row));
}

static void add_thread(struct tables *tables, const struct trace *trace,
                       const struct thread *thread)
{
    bool has_creator = thread->creator != NO_ID;
    INSERT(tables, TABLE_THREADS, THREAD_VALUES(trace, thread),
           sql_text(trace_thread_name(trace, thread)),
           has_creator ? sql_integer(trace_thread(trace, thread->creator)->tid) : SQL_NO_VALUE);
}

static void add_stack(struct tables *tables, struct block_columns *columns, uint32_t stack)
{
    if (tables->inserts[TABLE_STACKS]) {
        const struct sql_value *site = code_values(columns, folded_code(columns->folding, stack));
        INSERT(tables, TABLE_STACKS, sql_number(stack), CODE_VALUES(site));
    }
    if (!tables->inserts[TABLE_STACK_CODES] && !tables->inserts[TABLE_CODES])
        return;
    struct code_walk walk = codes_of_stack(folding_codes(columns->folding), stack);
    uint64_t depth = 0;
    for (const struct code *code; (code = next_code(&walk));)
        INSERT(tables, TABLE_STACK_CODES, sql_number(stack), sql_number(depth++),
               sql_number(code->id));
}

static void add_stacks(struct tables *tables, struct block_columns *columns)
{
    const struct block_store *store = columns->store;
    for (unsigned i = 0; i < store->origins->len; i++)
        g_hash_table_add(tables->stacks, GUINT_TO_POINTER(block_origin_at(store, i)->stack));
    for (uint32_t stack = NO_STACK + 1; stack < stream_trace(store->stream)->stacks.count; stack++)
        if (g_hash_table_contains(tables->stacks, GUINT_TO_POINTER(stack)) ||
            g_hash_table_contains(store->free_stacks, GUINT_TO_POINTER(stack)))
            add_stack(tables, columns, stack);

    const struct codes *codes = folding_codes(columns->folding);
    for (uint32_t id = 0; tables->inserts[TABLE_CODES] && id < codes_count(codes); id++) {
        if (codes_at(codes, id)->at[GRAIN_LINE] != codes_at(codes, id))
            continue;
        const struct sql_value *code = code_values(columns, codes_at(codes, id));
        INSERT(tables, TABLE_CODES, sql_number(id), CODE_VALUES(code));
    }
}

void tables_finish(struct tables *tables, const struct stats *stats, struct block_columns *columns,
                   const GPtrArray *notes)
{
    const struct trace *trace = stats->trace;
    FOR_EACH (const struct process_stats, entry, stats->processes)
        add_process(tables, entry);
    for (uint32_t id = 0; id < trace->threads->len; id++)
        if (stream_coverage(tables->stream, trace_thread(trace, id)->process).selected)
            add_thread(tables, trace, trace_thread(trace, id));
    add_stacks(tables, columns);
    for (unsigned i = 0; i < notes->len; i++)
        INSERT(tables, TABLE_NOTES, sql_text(g_ptr_array_index(notes, i)));
}
