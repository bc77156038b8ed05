/* heaptrack's interpreted format, version 3: lines of a letter and numbers in hex. It has one heap,
 * into which all processes go. A block is named only by its pair: its size and its stack. */
#include "reader/analyses/site_table.h"
#include "reader/analyses/site_totals.h"
#include "reader/base/compressor.h"
#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/exports/export.h"
#include "reader/exports/string_numbers.h"

enum { PAGE_BYTES = 4096, MILLISECOND_NS = 1000000, MOST_HEX_DIGITS = 16 };

/* Each call takes a line, and a ledger can have counted for weeks. */
enum { MOST_LEDGER_CALLS = 1000000000 };

struct pair {
    uint64_t size, stack; /* its key */
    uint32_t number;
    uint32_t twin;       /* another number for the same, or 0 */
    int64_t ledger_gain; /* a ledger's blocks, less those that it took over from single calls */
    uint64_t calls_owed; /* written ahead of a ledger's count of them */
};

struct heaptrack {
    struct export_job *job;
    struct output *out;
    GHashTable *strings, *pairs;
    GArray *frame_numbers, *stack_numbers; /* uint32_t, by id; 0 until written */
    GArray *unwritten;                     /* scratch: stacks */
    uint32_t frame_count, stack_count, pair_count;
    bool has_command;
    uint64_t time_ms;
    uint64_t ledger_calls;
    struct pair *newest; /* one that a ledger has just added to, and so will count a call of */
    bool peak_is_due;
    bool has_put_calls; /* the next step removes them, and they are gone already */

    /* What heaptrack will take for a temporary block if it is freed next, and the one that is. */
    uint32_t last_pair, last_process;
    uint64_t last_address;

    /* Bytes that ended processes held, and that are still in the heap: uint64_t by stack. */
    struct site_table left_over;
    bool has_taken_out;
};

static void put_hex(struct output *out, uint64_t number)
{
    char text[1 + MOST_HEX_DIGITS];
    char *start = text + sizeof text;
    do
        *--start = "0123456789abcdef"[number & 0xf];
    while (number >>= 4);
    *--start = ' ';
    output_bytes(out, start, (size_t)(text + sizeof text - start));
}

static void put_line(struct output *out, char letter, const uint64_t *numbers, size_t count)
{
    output_char(out, letter);
    for (size_t i = 0; i < count; i++)
        put_hex(out, numbers[i]);
    output_char(out, '\n');
}

/* Tables. Each entry is written before its first use. */

static uint64_t string_number(struct heaptrack *file, const char *raw)
{
    unsigned number = 0;
    if (raw && *raw && string_numbers_add(file->strings, raw, &number)) {
        g_autofree char *safe = text_safe(raw);
        output_printf(file->out, "s %zx %s\n", strlen(safe), safe);
    }
    return number;
}

static uint32_t frame_number(struct heaptrack *file, uint32_t id)
{
    const struct trace *trace = file->job->trace;
    uint32_t *number = array_slot(file->frame_numbers, uint32_t, id);
    if (*number)
        return *number;

    const struct frame *frame = trace_frame(trace, id);
    const char *module = frame->module == NO_ID ? NULL : trace_module(trace, frame->module)->path;
    g_autoptr(GArray) line = g_array_new(false, false, sizeof(uint64_t));
    uint64_t start[] = {frame->offset, string_number(file, module)};
    g_array_append_vals(line, start, G_N_ELEMENTS(start));
    struct place_walk walk = places_of_frame(trace, file->job->symbols, id);
    for (struct place place; next_place(&walk, &place);) {
        g_autofree char *name = place_function_name(&place);
        uint64_t function = string_number(file, name);
        uint64_t where[] = {function, string_number(file, place.location.file),
                            place.location.line};
        g_array_append_vals(line, where, G_N_ELEMENTS(where));
    }
    put_line(file->out, 'i', &g_array_index(line, uint64_t, 0), line->len);
    *number = ++file->frame_count;
    return *number;
}

static uint32_t stack_number(struct heaptrack *file, uint32_t stack)
{
    const struct trace *trace = file->job->trace;
    g_array_set_size(file->stack_numbers, trace->stacks.count);
    uint32_t *numbers = &g_array_index(file->stack_numbers, uint32_t, 0);
    g_array_set_size(file->unwritten, 0);
    for (uint32_t at = stack; at != NO_STACK && !numbers[at]; at = trace_stack(trace, at).caller)
        g_array_append_val(file->unwritten, at);
    for (unsigned i = file->unwritten->len; i-- > 0;) {
        uint32_t at = g_array_index(file->unwritten, uint32_t, i);
        struct stack_node node = trace_stack(trace, at);
        put_line(file->out, 't', (uint64_t[]){frame_number(file, node.frame), numbers[node.caller]},
                 2);
        numbers[at] = ++file->stack_count;
    }
    return numbers[stack];
}

static uint32_t define_pair(struct heaptrack *file, uint64_t size, uint32_t stack)
{
    put_line(file->out, 'a', (uint64_t[]){size, stack_number(file, stack)}, 2);
    return file->pair_count++;
}

static struct pair *pair_of(struct heaptrack *file, uint64_t size, uint32_t stack)
{
    struct pair key = {.size = size, .stack = stack};
    struct pair *pair = g_hash_table_lookup(file->pairs, &key);
    if (!pair) {
        key.number = define_pair(file, size, stack);
        pair = g_memdup2(&key, sizeof key);
        g_hash_table_add(file->pairs, pair);
    }
    return pair;
}

/* The heap. */

/* heaptrack calls a block temporary if its pair is the last one that was allocated, or else 0. Any
 * other block of that pair is therefore freed under a second number. */
static void put_free(struct heaptrack *file, uint64_t size, uint32_t stack, bool is_temporary)
{
    struct pair *pair = pair_of(file, size, stack);
    bool needs_twin = !is_temporary && pair->number == file->last_pair;
    if (needs_twin && !pair->twin)
        pair->twin = define_pair(file, size, stack);
    put_line(file->out, '-', (uint64_t[]){needs_twin ? pair->twin : pair->number}, 1);
    file->last_pair = 0;
    file->last_address = 0;
}

/* Freeing a negative size adds bytes, but counts no call and sets no peak. */
static void put_without_call(struct heaptrack *file, uint64_t size, uint32_t stack)
{
    put_free(file, -size, stack, false);
}

/* What a process held at its end is no part of a later peak, yet counts as leaked. So it leaves the
 * heap once another process allocates, and comes back at the very end. */
static void take_out_left_overs(struct heaptrack *file)
{
    for (unsigned i = 0; i < site_table_count(&file->left_over); i++)
        put_free(file, *(uint64_t *)site_table_at(&file->left_over, i),
                 site_table_stack_at(&file->left_over, i), false);
    file->has_taken_out = true;
    site_table_clear(&file->left_over);
    site_table_init(&file->left_over, sizeof(uint64_t));
}

/* heaptrack's leaks are what the file holds at its end. */
static void leave_what_is_alive(struct heaptrack *file, struct site_totals *totals)
{
    struct stats *stats = stats_new(file->job->tally, true);
    if (file->has_taken_out || stats->live.left_out) {
        take_out_left_overs(file);
        site_totals_set_scope(totals, &stats->live);
        g_autoptr(GArray) sites = site_totals_list(totals, SITE_IN_SCOPE);
        FOR_EACH (const struct site, site, sites)
            put_without_call(file, site->amount.bytes, site->stack);
    }
    stats_free(stats);
}

static void remove_blocks(struct heaptrack *file, const struct step *step)
{
    const struct block *block = &step->released;
    if (step_is_left_over(step)) {
        *(uint64_t *)site_table_get(&file->left_over, block->stack) += step->removed.bytes;
        return;
    }
    bool is_temporary = block->address && block->address == file->last_address &&
                        step->event->process == file->last_process;
    for (uint64_t i = step_frees(step); i > 0; i--)
        put_free(file, block->size, block->stack, is_temporary);
}

static void add_blocks(struct heaptrack *file, const struct step *step)
{
    const struct event *event = step->event;
    if (site_table_count(&file->left_over))
        take_out_left_overs(file);
    if (!(step->flags & STEP_SHOWN)) {
        put_without_call(file, step->added.bytes, event->stack);
        return;
    }
    file->last_pair = pair_of(file, event->block.size, event->stack)->number;
    file->last_process = event->process;
    file->last_address = event->block.address;
    for (uint64_t i = step_allocations(step).blocks; i > 0; i--)
        put_line(file->out, '+', (uint64_t[]){file->last_pair}, 1);
}

/* The bytes go first, so that the calls end at the present level, and make no peak. */
static void put_calls(struct heaptrack *file, struct pair *pair, uint64_t count)
{
    uint64_t number = pair->number;
    file->ledger_calls += count;
    if (!count || file->ledger_calls > MOST_LEDGER_CALLS)
        return;
    put_free(file, count * pair->size, pair->stack, false);
    for (uint64_t i = 0; i < count; i++)
        put_line(file->out, '+', &number, 1);
    file->last_pair = pair->number;
}

/* Only a call sets a peak, so one is written ahead of the ledger's count. */
static void put_due_peak(struct heaptrack *file)
{
    if (file->peak_is_due && file->newest) {
        put_calls(file, file->newest, 1);
        file->newest->calls_owed++;
    }
    file->peak_is_due = false;
    file->newest = NULL;
}

static void take_ledger_calls(struct heaptrack *file, const struct step *step)
{
    struct pair *pair = pair_of(file, step->event->block.size, step->event->stack);
    uint64_t written = MIN(pair->calls_owed, step->added.blocks);
    pair->calls_owed -= written;
    put_calls(file, pair, step->added.blocks - written);
}

static void take_ledger_step(struct heaptrack *file, const struct step *step)
{
    const struct block *block = &step->released;
    bool removes_calls = file->has_put_calls;
    file->has_put_calls = step->flags & STEP_ALLOCATION;
    if (step->flags & STEP_ADDS_BLOCK && site_table_count(&file->left_over))
        take_out_left_overs(file);
    if (file->has_put_calls)
        take_ledger_calls(file, step);
    if (file->has_put_calls || removes_calls || !(step->flags & STEP_CHANGES_HEAP))
        return;

    if (step->removed.bytes)
        put_free(file, step->removed.bytes, block->stack, false);
    if (step->added.bytes)
        put_without_call(file, step->added.bytes, block->stack);
    file->peak_is_due |= (step->flags & STEP_PEAK_OF_ALL) != 0;
    if (!step_has_size(step))
        return;
    struct pair *pair = pair_of(file, block->size, block->stack);
    pair->ledger_gain += (int64_t)(step->added.blocks - step->removed.blocks);
    if (step->added.blocks && pair->ledger_gain > 0)
        file->newest = pair;
}

static void put_command(struct heaptrack *file, uint32_t process)
{
    g_autofree char *command = text_command_line(trace_process(file->job->trace, process)->argv);
    output_printf(file->out, "X %s\n", command);
    file->has_command = true;
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct heaptrack *file = state;
    uint64_t from_ns = stream_window_start(file->job->stream);
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (step->flags & STEP_OPENS_WINDOW)
            continue;
        if (!file->has_command)
            put_command(file, event->process);
        uint64_t time_ms = (MAX(event->time_ns, from_ns) - from_ns) / MILLISECOND_NS;
        if (time_ms > file->time_ms) {
            file->time_ms = time_ms;
            put_line(file->out, 'c', &time_ms, 1);
        }
        if (G_UNLIKELY(file->peak_is_due || file->newest) &&
            (step->cause != CAUSE_LEDGER || !step->added.bytes || step->flags & STEP_SHOWN))
            put_due_peak(file);
        if (step->cause == CAUSE_LEDGER) {
            take_ledger_step(file, step);
            continue;
        }
        if (step->flags & STEP_REMOVES_BLOCK)
            remove_blocks(file, step);
        if (step->flags & STEP_ADDS_BLOCK)
            add_blocks(file, step);
        if (step->flags & STEP_SETS_RSS && step->flags & STEP_SHOWN && step->levels.process)
            put_line(file->out, 'R', (uint64_t[]){step->levels.all / PAGE_BYTES}, 1);
    }
}

/* Returns how many of the calls were a ledger's. */
static uint64_t convert(struct export_job *job, struct output *out)
{
    struct owner *owner = stream_owner(job->stream);
    struct heaptrack file = {
        .job = job,
        .out = out,
        .strings = string_numbers_new(owner),
        .pairs = owned_table(owner, hash_two_words, same_two_words, g_free, NULL),
        .frame_numbers = owned_array(owner, sizeof(uint32_t)),
        .stack_numbers = owned_array(owner, sizeof(uint32_t)),
        .unwritten = owned_array(owner, sizeof(uint32_t)),
    };
    site_table_init(&file.left_over, sizeof(uint64_t));

    /* A trace does not say how much memory the machine had. */
    output_printf(out, "v 10400 3\nI %x 0\n", PAGE_BYTES);
    struct site_totals *totals = site_totals_new(job->stream, SITES_OF_HEAP);
    stream_add_consumer_of(job->stream, OF_HEAP_BY_STACK, take_steps, &file);
    export_read(job);
    leave_what_is_alive(&file, totals);

    site_table_clear(&file.left_over);
    return file.ledger_calls;
}

/* heaptrack goes by the file's name. NULL for plain text. */
static struct output *open_compressor(const struct export_job *job)
{
    if (g_str_has_suffix(job->path, ".gz"))
        return compressor_open(job->out, COMPRESS_GZIP);
    return g_str_has_suffix(job->path, ".zst") ? compressor_open(job->out, COMPRESS_ZSTD) : NULL;
}

static bool write_heaptrack(struct export_job *job, GError **error)
{
    struct output *compressor = open_compressor(job);
    uint64_t ledger_calls = convert(job, compressor ? compressor : job->out);
    if (compressor)
        compressor_close(compressor);

    struct stats *stats = stats_new(job->tally, true);
    struct figures all = stats->all;
    stats_free(stats);
    if (all.gaps & (GAP_SAMPLED | GAP_COUNTERS))
        return fail(error, "heaptrack's format needs every call: trace in full mode, or export "
                           "samples with --format pprof");
    if (all.heap.has_ledger && stream_filter(job->stream)->selects_times)
        return fail(error,
                    "heaptrack's format needs every call, and a ledger cannot say which were "
                    "made within a time: leave out --from and --to");
    if (ledger_calls > MOST_LEDGER_CALLS)
        return fail(error, "heaptrack's format takes a line for each call, and there were over a "
                           "billion: export with --format pprof");
    if (ledger_calls)
        trace_note(job->trace, "the ledger does not know which blocks were temporary, so heaptrack "
                               "will show none");
    if (!all.live_bytes.known)
        trace_note(job->trace, "calls are missing, which heaptrack cannot be told: do not rely on "
                               "the peak and the leaks that it shows");
    return true;
}

const struct export_format heaptrack_format = {
    .name = "heaptrack",
    .summary = "For heaptrack",
    .extensions = {".heaptrack", ".heaptrack.gz", ".heaptrack.zst"},
    .write = write_heaptrack,
};
