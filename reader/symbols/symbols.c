#include "reader/symbols/symbols.h"

#include "reader/symbols/module_reader.h"
#include "reader/symbols/prefetcher.h"
#include "reader/symbols/routines.h"

enum { HINTED_MODULES = 3 };

/* What has happened to a frame. */
enum { LOOKED_UP = 1, HANDED_OUT = 2 };

struct symbols {
    struct trace *trace;
    struct resolver *resolver;
    struct prefetcher *prefetcher; /* NULL until the first prefetch */
    struct routines *routines;     /* NULL until needed */
    char **debug_folders;          /* NULL if there are none */
    uint32_t prefetched;           /* the frames below this have been submitted */
    GArray *frame_flags;           /* uint8_t, by frame id */
    GPtrArray *unnamed_in;         /* char: the file names of modules whose frames lacked names */
};

static void pass_on_notes(struct symbols *symbols)
{
    for (char *note; (note = resolver_take_note(symbols->resolver)); g_free(note))
        trace_note(symbols->trace, "%s", note);
}

struct symbols *symbols_new(struct trace *trace, const char *const *debug_folders)
{
    struct symbols *symbols = g_new(struct symbols, 1);
    *symbols = (struct symbols){
        .trace = trace,
        .resolver = resolver_new(debug_folders),
        .debug_folders = debug_folders && *debug_folders ? g_strdupv((char **)debug_folders) : NULL,
        .frame_flags = g_array_new(false, true, sizeof(uint8_t)),
        .unnamed_in = g_ptr_array_new_with_free_func(g_free),
    };
    pass_on_notes(symbols);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    prefetcher_free(symbols->prefetcher);
    routines_free(symbols->routines);
    resolver_free(symbols->resolver);
    g_strfreev(symbols->debug_folders);
    g_array_unref(symbols->frame_flags);
    g_ptr_array_unref(symbols->unnamed_in);
    g_free(symbols);
}

static uint8_t *flags_of(struct symbols *symbols, uint32_t frame)
{
    if (frame >= symbols->frame_flags->len)
        g_array_set_size(symbols->frame_flags, symbols->trace->frames->len);
    return &g_array_index(symbols->frame_flags, uint8_t, frame);
}

enum { FULL_DETAIL = 3 };

static int detail_of(const struct symbol *symbol)
{
    const struct location *innermost = &symbol->locations[0];
    return (innermost->function ? 2 : 0) + (innermost->line ? 1 : 0);
}

static bool needs_lookup(struct symbols *symbols, uint32_t id)
{
    const struct frame *frame = trace_frame(symbols->trace, id);
    const struct symbol *known = frame->symbol;
    return !known || (symbols->debug_folders && frame_is_in_file(frame) &&
                      !(*flags_of(symbols, id) & LOOKED_UP) && detail_of(known) < FULL_DETAIL);
}

/* Takes `answer`. What the frame already has stays, unless the answer says more. */
static void store(struct symbols *symbols, uint32_t id, struct symbol *answer)
{
    struct frame *frame = trace_frame(symbols->trace, id);
    bool is_news = needs_lookup(symbols, id) &&
                   (!frame->symbol || detail_of(answer) > detail_of(frame->symbol));
    *flags_of(symbols, id) |= LOOKED_UP;
    if (!is_news) {
        g_free(answer);
        return;
    }
    for (uint32_t i = 0; i < answer->count; i++) {
        struct location *location = &answer->locations[i];
        location->function = trace_keep_string(symbols->trace, location->function);
        location->file = trace_keep_string(symbols->trace, location->file);
    }
    g_free(frame->symbol);
    frame->symbol = answer;
}

/* Returns false if the frame has its symbol without a look-up. */
static bool plan_lookup(struct symbols *symbols, uint32_t id, struct lookup *lookup)
{
    if (!needs_lookup(symbols, id))
        return false;
    const struct frame *frame = trace_frame(symbols->trace, id);
    if (!frame_is_in_file(frame)) {
        store(symbols, id, symbol_new(1));
        return false;
    }
    *lookup = (struct lookup){
        .frame = id,
        .module = trace_module(symbols->trace, frame->module),
        .address = frame_call_offset(frame),
    };
    return true;
}

static void note_options_for_names(struct trace *trace, const struct frame *frame)
{
    const char *runtime = frame->module == NO_ID ? "" : trace_module(trace, frame->module)->path;
    const char *name = frame->symbol->locations[0].function;
    if (!name && g_str_equal(runtime, MODULE_OF_JAVA))
        trace_note(trace,
                   "some Java methods have no names: run java with "
                   "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit or, while it runs, "
                   "`jcmd PID Compiler.perfmap`");
    else if (!name && g_str_equal(runtime, MODULE_OF_GENERATED_CODE))
        trace_note(trace, "some generated code has no names: have its runtime list it in "
                          "/tmp/perf-PID.map");
}

static void remember_for_hint(struct symbols *symbols, const struct frame *frame)
{
    note_options_for_names(symbols->trace, frame);
    if (!frame_is_in_file(frame) || frame->symbol->locations[frame->symbol->count - 1].function)
        return;
    char *name = g_path_get_basename(trace_module(symbols->trace, frame->module)->path);
    if (g_ptr_array_find_with_equal_func(symbols->unnamed_in, name, g_str_equal, NULL))
        g_free(name);
    else
        g_ptr_array_add(symbols->unnamed_in, name);
}

const struct symbol *symbols_of(struct symbols *symbols, uint32_t frame)
{
    struct lookup lookup;
    if (plan_lookup(symbols, frame, &lookup)) {
        store(symbols, frame, resolver_find(symbols->resolver, lookup.module, lookup.address));
        pass_on_notes(symbols);
    }
    const struct frame *entry = trace_frame(symbols->trace, frame);
    g_assert(entry->symbol && entry->symbol->count); /* store() keeps even an empty answer */
    uint8_t *flags = flags_of(symbols, frame);
    if (!(*flags & HANDED_OUT))
        remember_for_hint(symbols, entry);
    *flags |= HANDED_OUT;
    return entry->symbol;
}

struct symbol *symbols_at(struct symbols *symbols, const struct module *module, uint64_t offset)
{
    return resolver_find(symbols->resolver, module, offset);
}

struct routines *symbols_routines(struct symbols *symbols)
{
    if (!symbols->routines)
        symbols->routines = routines_new(symbols->trace, symbols->resolver,
                                         (const char *const *)symbols->debug_folders);
    return symbols->routines;
}

/* Unless it `is_last`, it leaves out generated code, which its source may yet name. */
static GArray *plan_batch(struct symbols *symbols, uint32_t first, bool is_last)
{
    GArray *batch = lookup_batch_new();
    struct lookup lookup;
    for (uint32_t id = first; id < symbols->trace->frames->len; id++)
        if ((is_last || trace_frame(symbols->trace, id)->kind != FRAME_GENERATED) &&
            plan_lookup(symbols, id, &lookup))
            g_array_append_val(batch, lookup);
    return batch;
}

/* Takes `batch`. */
static void store_batch(struct symbols *symbols, GArray *batch)
{
    for (guint i = 0; i < batch->len; i++) {
        struct lookup *lookup = &g_array_index(batch, struct lookup, i);
        store(symbols, lookup->frame, g_steal_pointer(&lookup->answer));
    }
    g_array_unref(batch);
    pass_on_notes(symbols);
}

static void store_prefetched(struct symbols *symbols, bool wait)
{
    for (GArray *batch; (batch = prefetcher_collect(symbols->prefetcher, wait));)
        store_batch(symbols, batch);
}

void symbols_prefetch(struct symbols *symbols)
{
    if (!symbols->prefetcher)
        symbols->prefetcher = prefetcher_new(symbols->resolver);
    if (!symbols->prefetcher)
        return;
    if (symbols->prefetched < symbols->trace->frames->len) {
        prefetcher_submit(symbols->prefetcher, plan_batch(symbols, symbols->prefetched, false));
        symbols->prefetched = symbols->trace->frames->len;
    }
    store_prefetched(symbols, false);
}

void symbols_resolve_all(struct symbols *symbols)
{
    if (symbols->prefetcher)
        store_prefetched(symbols, true);
    GArray *batch = plan_batch(symbols, 0, true);
    lookup_batch_answer(batch, symbols->resolver);
    store_batch(symbols, batch);
}

char *symbols_hint(const struct symbols *symbols)
{
    const GPtrArray *names = symbols->unnamed_in;
    if (!names->len)
        return NULL;
    GString *hint = g_string_new("some frames in ");
    for (guint i = 0; i < MIN(names->len, HINTED_MODULES); i++)
        g_string_append_printf(hint, "%s%s", i ? ", " : "", (char *)g_ptr_array_index(names, i));
    if (names->len > HINTED_MODULES)
        g_string_append_printf(hint, " and %u more", names->len - HINTED_MODULES);
    g_string_append(hint, " have no names: install the -dbgsym package, set DEBUGINFOD_URLS, "
                          "or give --debug-dir a folder with symbols");
    return g_string_free(hint, false);
}
