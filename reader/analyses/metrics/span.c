/* What each kind of span allocates, and what of that it leaves behind. */
#include "reader/analyses/analysis.h"
#include "reader/analyses/site_table.h"
#include "reader/analyses/spans.h"
#include "reader/base/units.h"

/* All the spans of one name. But for `own_bytes`, it includes the spans within them. */
struct kind {
    uint32_t name;
    uint64_t spans, own_bytes, largest_bytes, outlived_bytes, live_bytes;
    struct amount allocated;
};

/* One span, kept while it is open or a block from within it is live. A span within another of its
 * name shares the scope around it, so that recursion counts nothing twice. */
struct scope {
    struct scope *outer;
    grefcount holders;
    uint64_t span_id;
    uint32_t name;
    uint64_t bytes, live_bytes;
};

struct site_in_spans {
    struct amount allocated;
    uint64_t live_bytes;
};

struct span_memory {
    struct spans *spans;
    GArray *kinds;             /* struct kind, by name */
    GPtrArray *blocks;         /* by process, a table of struct scope by address */
    struct site_table sites;   /* struct site_in_spans */
    struct dated_sites *dates; /* or NULL */
};

static void release_scope(void *data)
{
    /* Each holds the one around it. */
    for (struct scope *scope = data; scope && g_ref_count_dec(&scope->holders);) {
        struct scope *outer = scope->outer;
        g_free(scope);
        scope = outer;
    }
}

static struct scope *hold_scope(struct scope *scope)
{
    if (scope)
        g_ref_count_inc(&scope->holders);
    return scope;
}

static struct kind *kind_named(struct span_memory *self, uint32_t name)
{
    if (name >= self->kinds->len)
        g_array_set_size(self->kinds, name + 1);
    return &g_array_index(self->kinds, struct kind, name);
}

static GHashTable *blocks_of(struct span_memory *self, uint32_t process)
{
    while (self->blocks->len <= process)
        g_ptr_array_add(self->blocks, g_hash_table_new_full(NULL, NULL, NULL, release_scope));
    return g_ptr_array_index(self->blocks, process);
}

static bool is_within(const struct scope *scope, uint32_t name)
{
    while (scope && scope->name != name)
        scope = scope->outer;
    return scope != NULL;
}

static void begin_span(void *state, struct span *span)
{
    struct kind *kind = kind_named(state, span->name);
    kind->name = span->name;
    kind->spans += span->shown;
    struct scope *outer = hold_scope(span->parent ? span->parent->data : NULL);
    span->data = outer;
    if (is_within(outer, span->name))
        return;
    struct scope *scope = span->data = g_new(struct scope, 1);
    *scope = (struct scope){.outer = outer, .span_id = span->id, .name = span->name};
    g_ref_count_init(&scope->holders);
}

static void end_span(void *state, struct span *span)
{
    const struct scope *scope = span->data;
    if (scope && scope->span_id == span->id && span->cut == SPAN_WHOLE)
        kind_named(state, span->name)->outlived_bytes += scope->live_bytes;
    release_scope(span->data);
}

static void remove_block(struct span_memory *self, const struct step *step)
{
    GHashTable *blocks = blocks_of(self, step->event->process);
    void *address = GSIZE_TO_POINTER(step->released.address);
    struct scope *innermost = g_hash_table_lookup(blocks, address);
    if (!innermost)
        return;
    uint64_t bytes = step->flags & STEP_LEFT_OVER ? 0 : amount_removed_by(step).bytes;
    for (struct scope *scope = innermost; scope; scope = scope->outer) {
        scope->live_bytes -= bytes;
        kind_named(self, scope->name)->live_bytes -= bytes;
    }
    ((struct site_in_spans *)site_table_get(&self->sites, step->released.stack))->live_bytes -=
        bytes;
    g_hash_table_remove(blocks, address);
}

static void add_block(struct span_memory *self, const struct step *step, const struct span *span)
{
    const struct event *event = step->event;
    struct amount amount = amount_added_by(step);
    for (struct scope *scope = span->data; scope; scope = scope->outer) {
        struct kind *kind = kind_named(self, scope->name);
        scope->bytes += amount.bytes;
        scope->live_bytes += amount.bytes;
        amount_add(&kind->allocated, amount);
        kind->live_bytes += amount.bytes;
        kind->largest_bytes = MAX(kind->largest_bytes, scope->bytes);
    }
    kind_named(self, span->name)->own_bytes += amount.bytes;
    struct site_in_spans *site = site_table_get(&self->sites, event->stack);
    amount_add(&site->allocated, amount);
    site->live_bytes += amount.bytes;
    dated_sites_add_at(self->dates, event->stack, amount, event->time_ns);
    g_hash_table_insert(blocks_of(self, event->process), GSIZE_TO_POINTER(event->block.address),
                        hold_scope(span->data));
}

static void take_step(void *state, const struct step *step, struct span *span,
                      G_GNUC_UNUSED uint64_t task)
{
    enum { ALLOCATES = STEP_ADDS_BLOCK | STEP_SHOWN };
    struct span_memory *self = state;
    if (step->flags & STEP_REMOVES_BLOCK)
        remove_block(self, step);
    if ((step->flags & ALLOCATES) == ALLOCATES && span)
        add_block(self, step, span);
}

static void *start(struct analysis *analysis)
{
    struct span_memory *self = g_new0(struct span_memory, 1);
    self->spans = spans_new(analysis->stream, &(struct span_observer){.begin = begin_span,
                                                                      .end = end_span,
                                                                      .step = take_step,
                                                                      .state = self,
                                                                      .needs_only_spans = true});
    self->kinds = g_array_new(false, true, sizeof(struct kind));
    self->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    self->dates = analysis_start_dates(analysis, &span_metric);
    site_table_init(&self->sites, sizeof(struct site_in_spans));
    return self;
}

static void stop(void *state)
{
    struct span_memory *self = state;
    spans_finish(self->spans);
    spans_free(self->spans);
    g_ptr_array_unref(self->blocks);
    g_array_unref(self->kinds);
    site_table_clear(&self->sites);
    g_free(self);
}

static int compare_kinds(const void *left, const void *right)
{
    const struct kind *a = left;
    const struct kind *b = right;
    return amount_compare(a->allocated, b->allocated, BY_BYTES);
}

static void add_rows(const struct span_memory *self, const struct trace *trace,
                     struct profile *profile)
{
    g_autoptr(GArray) kinds = g_array_copy(self->kinds);
    g_array_sort(kinds, compare_kinds);
    for (unsigned i = 0; i < kinds->len; i++) {
        const struct kind *kind = &g_array_index(kinds, struct kind, i);
        if (kind->spans || kind->allocated.blocks)
            profile_add_row(profile, (union cell[]){{kind->spans},
                                                    {kind->allocated.bytes},
                                                    {kind->allocated.blocks},
                                                    {kind->own_bytes},
                                                    {kind->largest_bytes},
                                                    {kind->outlived_bytes},
                                                    {kind->live_bytes},
                                                    {.text = trace_name(trace, kind->name)->text}});
    }
}

static uint64_t bytes_outside(const struct analysis *analysis, uint64_t inside_bytes)
{
    g_autoptr(GArray) sites = site_totals_list(analysis->totals, SITE_ALLOCATED);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < sites->len; i++)
        bytes += g_array_index(sites, struct site, i).amount.bytes;
    return bytes - MIN(inside_bytes, bytes);
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    const struct span_memory *self = state;
    uint64_t live_bytes = 0;
    for (unsigned i = 0; i < site_table_count(&self->sites); i++) {
        const struct site_in_spans *site = site_table_at(&self->sites, i);
        profile_add(profile, site_table_stack_at(&self->sites, i), site->allocated,
                    &site->live_bytes);
        live_bytes += site->live_bytes;
    }
    add_rows(self, analysis->trace, profile);
    profile->facts[0] = live_bytes;
    profile->facts[1] = bytes_outside(analysis, profile->main.total.bytes);
    if (!profile->cells->len)
        profile_set_headline(profile,
                             "This trace has no spans. A program marks them with "
                             "libtrace_begin() and libtrace_end() of <libtrace/events.h>.");
    else
        profile_set_headline(profile,
                             "Spans allocated %s, of which %s is still allocated. Another %s was "
                             "allocated outside them.",
                             format_amount(profile->metric, profile->main.total).text,
                             format_bytes(live_bytes).text, format_bytes(profile->facts[1]).text);
}

static char *describe(G_GNUC_UNUSED struct amount amount, const uint64_t *details)
{
    return g_strdup_printf("%s still allocated", format_bytes(details[0]).text);
}

const struct metric span_metric = {
    .name = "span",
    .title = "Allocated within spans",
    .summary = "what each kind of span takes, and leaves behind",
    .noun = "block",
    .order = BY_BYTES,
    .needs = NEEDS_HEAP,
    .details = (const struct quantity[]){{.key = "live_bytes", .unit = UNIT_BYTES}, {0}},
    .facts = (const struct quantity[]){{.key = "live_bytes", .unit = UNIT_BYTES},
                                       {.key = "outside_bytes", .unit = UNIT_BYTES},
                                       {0}},
    .table_key = "spans",
    .table_title = "Spans, with those within them",
    .leads_with_table = true,
    .columns =
        (const struct quantity[]){
            {.key = "count", .heading = "count", .unit = UNIT_COUNT},
            {.key = "bytes", .heading = "allocated", .unit = UNIT_BYTES},
            {.key = "blocks", .heading = "blocks", .unit = UNIT_COUNT},
            {.key = "own_bytes", .heading = "itself", .unit = UNIT_BYTES},
            {.key = "largest_bytes", .heading = "most in one", .unit = UNIT_BYTES},
            {.key = "outlived_bytes", .heading = "outlived it", .unit = UNIT_BYTES},
            {.key = "live_bytes", .heading = "still live", .unit = UNIT_BYTES},
            {.key = "name", .heading = "span", .unit = UNIT_TEXT},
            {0},
        },
    .start = start,
    .stop = stop,
    .collect = collect,
    .describe = describe,
};
