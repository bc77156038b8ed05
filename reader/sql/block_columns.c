#include "reader/sql/block_columns.h"

const char block_column_definitions[] =
    "pid INTEGER, tid INTEGER, address INTEGER, size INTEGER, function TEXT, file TEXT, "
    "line INTEGER, module TEXT, stack_id INTEGER, allocated_ns INTEGER, freed_ns INTEGER, "
    "fate TEXT, free_tid INTEGER, free_stack_id INTEGER, span_id INTEGER, weight NUMERIC, "
    "process_id INTEGER, thread_id INTEGER";

bool column_is_of_origin(int column)
{
    return column == COLUMN_PID || column == COLUMN_TID ||
           (column >= COLUMN_FUNCTION && column <= COLUMN_STACK_ID) || column >= COLUMN_PROCESS_ID;
}

bool column_holds_text(int column)
{
    return column == COLUMN_FUNCTION || column == COLUMN_FILE || column == COLUMN_MODULE ||
           column == COLUMN_FATE;
}

void block_columns_init(struct block_columns *columns, const struct block_store *store,
                        struct folding *folding)
{
    struct owner *owner = stream_owner(store->stream);
    unsigned processes = stream_trace(store->stream)->processes->len;
    *columns = (struct block_columns){
        .store = store,
        .folding = folding,
        .codes = owned_array(owner, CODE_COLUMNS * sizeof(struct sql_value)),
        .texts = own(owner, g_string_chunk_new(0), (GDestroyNotify)g_string_chunk_free),
        .sites = own(owner, g_new0(const struct code *, store->origins->len), g_free),
        .knows_survivors = own(owner, g_new(bool, processes), g_free),
    };
    for (uint32_t id = 0; id < processes; id++)
        columns->knows_survivors[id] =
            stream_process_trust(store->stream, id).survivors != ANSWER_UNKNOWN;
}

static struct sql_value valid_text(struct block_columns *columns, const char *raw)
{
    if (!raw || g_utf8_validate(raw, -1, NULL))
        return sql_text(raw);
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    return sql_text(g_string_chunk_insert(columns->texts, valid));
}

const struct sql_value *code_values(struct block_columns *columns, const struct code *code)
{
    static const struct sql_value none[CODE_COLUMNS];
    if (!code)
        return none;
    if (code->id >= columns->codes->len)
        g_array_set_size(columns->codes, code->id + 1);
    struct sql_value *values =
        &g_array_index(columns->codes, struct sql_value, (size_t)code->id * CODE_COLUMNS);
    if (G_UNLIKELY(values[0].type == SQL_NULL)) {
        bool is_line = code_is_line(code);
        values[0] = valid_text(columns, code->at[GRAIN_FUNCTION]->name);
        values[1] = valid_text(columns, is_line ? code->place.location.file : NULL);
        values[2] = sql_number_if(is_line, code->place.location.line);
        values[3] = valid_text(columns, code->at[GRAIN_MODULE]->name);
    }
    return values;
}

static const char *fate_name(enum block_fate fate, bool knows_survivors)
{
    static const char *const names[] = {
        [FATE_FREED] = "freed",
        [FATE_REALLOCATED] = "reallocated",
        [FATE_FREED_UNSEEN] = "freed unseen",
        [FATE_LIVE] = "live",
        [FATE_UNKNOWN] = "unknown",
    };
    return names[fate == FATE_LIVE && !knows_survivors ? FATE_UNKNOWN : fate];
}

struct sql_value block_value(struct block_columns *columns, const struct block_row *row, int column)
{
    const struct trace *trace = stream_trace(columns->store->stream);
    const struct block_origin *origin = block_origin_at(columns->store, row->origin);
    const struct thread *thread = trace_thread(trace, origin->thread);
    switch (column) {
    case COLUMN_PID:
        return sql_integer(trace_process(trace, thread->process)->pid);
    case COLUMN_TID:
        return sql_integer(thread->tid);
    case COLUMN_ADDRESS:
        return sql_number(row->address);
    case COLUMN_SIZE:
        return sql_number(row->size);
    case COLUMN_STACK_ID:
        return sql_number_if(origin->stack != NO_STACK, origin->stack);
    case COLUMN_ALLOCATED_NS:
        return sql_number(row->allocated_ns);
    case COLUMN_FREED_NS:
        return sql_number_if(block_was_freed(row), row->freed_ns);
    case COLUMN_FATE:
        return sql_text(fate_name(row->fate, columns->knows_survivors[thread->process]));
    case COLUMN_FREE_TID:
        return block_free_was_seen(row)
                   ? sql_integer(trace_thread(trace, (uint32_t)row->free_thread)->tid)
                   : SQL_NO_VALUE;
    case COLUMN_FREE_STACK_ID:
        return sql_number_if(row->free_stack != NO_STACK, row->free_stack);
    case COLUMN_SPAN_ID:
        return sql_number_if(row->span != 0, row->span);
    case COLUMN_WEIGHT:
        return row->weighted_bytes == row->size || !row->size
                   ? sql_integer(1)
                   : sql_real((double)row->weighted_bytes / (double)row->size);
    case COLUMN_PROCESS_ID:
        return sql_number(thread->process);
    case COLUMN_THREAD_ID:
        return sql_number(thread->id);
    default:
        if (G_UNLIKELY(!columns->sites[row->origin]))
            columns->sites[row->origin] = folded_code(columns->folding, origin->stack);
        return code_values(columns, columns->sites[row->origin])[column - COLUMN_FUNCTION];
    }
}
