#include "reader/exports/pprof.h"

#include <stdlib.h>

#include "reader/base/compressor.h"
#include "reader/base/containers.h"
#include "reader/exports/export.h"
#include "reader/exports/protobuf.h"
#include "reader/exports/string_numbers.h"
#include "reader/views/gaps.h"

/* The field numbers of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE = 1, VALUE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_STRING = 2, LABEL_NUMBER = 3 };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID = 6 };
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_SYSTEM_NAME = 3, FUNCTION_FILE = 4 };

/* A message's fields may come in any order, so each table's entry is written when first needed. */
struct pprof {
    const struct trace *trace;
    struct symbols *symbols;
    bool knows_use;
    struct protobuf message, strings, functions; /* the last two grow while the first is open */
    GHashTable *string_numbers, *function_numbers;
    bool *has_location; /* by frame */
};

static unsigned string_of(struct pprof *pprof, const char *raw)
{
    unsigned number = 0;
    if (raw && *raw && string_numbers_add(pprof->string_numbers, raw, &number))
        protobuf_string(&pprof->strings, PROFILE_STRING, raw);
    return number;
}

static void put_string(struct pprof *pprof, unsigned field, const char *raw)
{
    protobuf_number(&pprof->message, field, string_of(pprof, raw));
}

static void put_value_type(struct pprof *pprof, unsigned field, const char *type, const char *unit)
{
    size_t opened = protobuf_open(&pprof->message, field);
    put_string(pprof, VALUE_TYPE, type);
    put_string(pprof, VALUE_UNIT, unit);
    protobuf_close(&pprof->message, opened);
}

static void put_header(struct pprof *pprof, const struct stats *stats,
                       struct pprof_settings settings)
{
    struct protobuf *message = &pprof->message;
    protobuf_string(&pprof->strings, PROFILE_STRING, "");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, "alloc_objects", "count");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
    if (pprof->knows_use) {
        put_value_type(pprof, PROFILE_SAMPLE_TYPE, "inuse_objects", "count");
        put_value_type(pprof, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
    }
    put_string(pprof, PROFILE_DEFAULT_SAMPLE_TYPE,
               pprof->knows_use && !settings.leads_with_allocations ? "inuse_space"
                                                                    : "alloc_space");
    put_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
    protobuf_number(message, PROFILE_PERIOD, MAX(stats->all.sample_interval, 1));
    uint64_t duration_ns = stats->times.to_ns - stats->times.from_ns;
    uint64_t time_ns = stats->times.from_ns;
    if (settings.change_over_ns) { /* Go dates a change by its end */
        duration_ns = settings.change_over_ns;
        time_ns = stats->times.to_ns;
    }
    protobuf_number(message, PROFILE_TIME, (uint64_t)trace_wall_ns(pprof->trace, time_ns));
    protobuf_number(message, PROFILE_DURATION, duration_ns);

    g_autoptr(GPtrArray) gaps = describe_gaps(stats);
    for (unsigned i = 0; i < gaps->len; i++)
        put_string(pprof, PROFILE_COMMENT, g_ptr_array_index(gaps, i));
}

/* Addresses are those of the ELF file, the same in every process, so each mapping starts at 0. */
static void put_mapping(struct pprof *pprof, const struct module *module)
{
    struct protobuf *message = &pprof->message;
    size_t opened = protobuf_open(message, PROFILE_MAPPING);
    protobuf_number(message, MAPPING_ID, module->id + 1);
    protobuf_number(message, MAPPING_LIMIT, INT64_MAX);
    put_string(pprof, MAPPING_FILE, module->path);
    put_string(pprof, MAPPING_BUILD_ID, module->build_id);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        protobuf_number(message, field, true);
    protobuf_close(message, opened);
}

static unsigned function_of(struct pprof *pprof, const struct place *place)
{
    g_autofree char *text = place_function_name(place);
    unsigned name = string_of(pprof, text);
    unsigned file = string_of(pprof, place->location.file);
    g_autofree char *key = g_strdup_printf("%u %u", name, file);
    unsigned number;
    if (string_numbers_add(pprof->function_numbers, key, &number)) {
        size_t opened = protobuf_open(&pprof->functions, PROFILE_FUNCTION);
        protobuf_number(&pprof->functions, FUNCTION_ID, number);
        protobuf_number(&pprof->functions, FUNCTION_NAME, name);
        protobuf_number(&pprof->functions, FUNCTION_SYSTEM_NAME, name);
        protobuf_number(&pprof->functions, FUNCTION_FILE, file);
        protobuf_close(&pprof->functions, opened);
    }
    return number;
}

static void put_location(struct pprof *pprof, uint32_t id)
{
    struct protobuf *message = &pprof->message;
    const struct frame *frame = trace_frame(pprof->trace, id);
    size_t location = protobuf_open(message, PROFILE_LOCATION);
    protobuf_number(message, LOCATION_ID, id + 1);
    if (frame->module != NO_ID)
        protobuf_number(message, LOCATION_MAPPING, frame->module + 1);
    protobuf_number(message, LOCATION_ADDRESS, frame->offset);
    struct place_walk walk = places_of_frame(pprof->trace, pprof->symbols, id);
    for (struct place place; next_place(&walk, &place);) {
        size_t line = protobuf_open(message, LOCATION_LINE);
        protobuf_number(message, LINE_FUNCTION, function_of(pprof, &place));
        protobuf_number(message, LINE_NUMBER, place.location.line);
        protobuf_close(message, line);
    }
    protobuf_close(message, location);
}

static void put_new_locations(struct pprof *pprof, uint32_t stack)
{
    while (stack != NO_STACK) {
        struct stack_node node = trace_stack(pprof->trace, stack);
        if (!pprof->has_location[node.frame])
            put_location(pprof, node.frame);
        pprof->has_location[node.frame] = true;
        stack = node.caller;
    }
}

static void put_label(struct pprof *pprof, const char *key, unsigned field, uint64_t value)
{
    size_t opened = protobuf_open(&pprof->message, SAMPLE_LABEL);
    put_string(pprof, LABEL_KEY, key);
    protobuf_number(&pprof->message, field, value);
    protobuf_close(&pprof->message, opened);
}

static void put_labels(struct pprof *pprof, struct site_label label)
{
    const struct trace *trace = pprof->trace;
    const struct thread *thread = trace_thread(trace, label.thread);
    const struct process *process = trace_process(trace, thread->process);
    put_label(pprof, "process", LABEL_STRING, string_of(pprof, process->command));
    if (!process_is_sum(process)) {
        put_label(pprof, "pid", LABEL_NUMBER, (uint64_t)process->pid);
        put_label(pprof, "thread", LABEL_STRING,
                  string_of(pprof, trace_thread_name(trace, thread)));
    }
    if (!thread->is_sum)
        put_label(pprof, "tid", LABEL_NUMBER, (uint64_t)thread->tid);
    if (label.span != NO_ID)
        put_label(pprof, "span", LABEL_STRING,
                  string_of(pprof, trace_name(trace, label.span)->text));
}

static void put_sample(struct pprof *pprof, const struct pprof_sample *sample)
{
    struct protobuf *message = &pprof->message;
    put_new_locations(pprof, sample->stack);
    size_t opened = protobuf_open(message, PROFILE_SAMPLE);

    size_t list = protobuf_open(message, SAMPLE_LOCATIONS);
    for (uint32_t at = sample->stack; at != NO_STACK; at = trace_stack(pprof->trace, at).caller)
        protobuf_packed_number(message, trace_stack(pprof->trace, at).frame + 1);
    protobuf_close(message, list);

    list = protobuf_open(message, SAMPLE_VALUES);
    protobuf_packed_number(message, sample->allocated.blocks);
    protobuf_packed_number(message, sample->allocated.bytes);
    if (pprof->knows_use) {
        protobuf_packed_number(message, sample->in_use.blocks);
        protobuf_packed_number(message, sample->in_use.bytes);
    }
    protobuf_close(message, list);

    put_labels(pprof, sample->label);
    protobuf_close(message, opened);
}

static void flush(struct pprof *pprof, struct output *out)
{
    protobuf_flush(&pprof->strings, out);
    protobuf_flush(&pprof->functions, out);
    protobuf_flush(&pprof->message, out);
}

GArray *pprof_samples(const struct site_totals *sites, enum site_measure in_use)
{
    unsigned count = site_totals_count(sites);
    GArray *samples = g_array_sized_new(false, false, sizeof(struct pprof_sample), count);
    for (unsigned i = 0; i < count; i++) {
        struct site allocated = site_totals_at(sites, i, SITE_ALLOCATED);
        struct pprof_sample sample = {allocated.stack, site_totals_label_at(sites, i),
                                      allocated.amount, site_totals_at(sites, i, in_use).amount};
        g_array_append_val(samples, sample);
    }
    return samples;
}

static int compare_subjects(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct pprof_sample, label) + sizeof(struct site_label));
}

/* Sites are never dropped, so each earlier sample has a later one. */
void pprof_samples_subtract(GArray *samples, const GArray *earlier)
{
    g_array_sort(samples, compare_subjects);
    FOR_EACH (const struct pprof_sample, before, earlier) {
        struct pprof_sample *after =
            bsearch(before, samples->data, samples->len, sizeof *after, compare_subjects);
        g_assert(after);
        amount_subtract(&after->allocated, before->allocated);
        amount_subtract(&after->in_use, before->in_use);
    }
}

/* What a process lacked is of no account once it has ended, and holds nothing. */
static bool knows_present_use(const struct stats *stats)
{
    FOR_EACH (const struct process_stats, entry, stats->processes)
        if (entry->process->end == END_RUNNING && !entry->process->untraced &&
            !entry->figures.live_bytes.known)
            return false;
    return stats->all.allocations.known || stats->all.allocations.value;
}

void print_pprof(struct output *out, const GArray *samples, const struct stats *stats,
                 struct symbols *symbols, struct pprof_settings settings)
{
    struct owner *scratch = owner_new();
    struct pprof pprof = {
        .trace = stats->trace,
        .symbols = symbols,
        .knows_use = settings.at_present ? knows_present_use(stats) : stats->all.live_bytes.known,
        .string_numbers = string_numbers_new(scratch),
        .function_numbers = string_numbers_new(scratch),
        .has_location = own(scratch, g_new0(bool, stats->trace->frames->len), g_free),
    };
    struct output *gzip = compressor_open(out, COMPRESS_GZIP);
    put_header(&pprof, stats, settings);
    for (uint32_t id = 0; id < pprof.trace->modules->len; id++)
        put_mapping(&pprof, trace_module(pprof.trace, id));
    flush(&pprof, gzip);

    FOR_EACH (const struct pprof_sample, sample, samples) {
        if (sample->allocated.blocks || sample->in_use.blocks)
            put_sample(&pprof, sample);
        flush(&pprof, gzip);
    }
    compressor_close(gzip);

    protobuf_clear(&pprof.message);
    protobuf_clear(&pprof.strings);
    protobuf_clear(&pprof.functions);
    owner_free(scratch);
}

static bool write_pprof(struct export_job *job, GError **error)
{
    struct site_totals *sites = site_totals_new(job->stream, SITES_OF_HEAP_LABELLED);
    export_read(job);
    struct stats *stats = stats_new(job->tally, true);
    bool knows_use = stats->all.live_bytes.known;
    bool has_answer = knows_use || site_totals_count(sites);
    site_totals_set_scope(sites, &stats->live);
    g_autoptr(GArray) samples = pprof_samples(sites, SITE_IN_SCOPE);
    if (has_answer)
        print_pprof(job->out, samples, stats, job->symbols, (struct pprof_settings){0});
    if (has_answer && !knows_use)
        trace_note(job->trace, "calls are missing, so the profile has no inuse_ sample types");
    stats_free(stats);
    return has_answer || fail(error, "the trace has no blocks: trace in full or sampled mode");
}

const struct export_format pprof_format = {
    .name = "pprof",
    .summary = "A heap profile for pprof",
    .extensions = {".pprof", ".pb.gz"},
    .binary = true,
    .write = write_pprof,
};
