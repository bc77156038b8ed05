/* What each kind of span allocates, and what of that it leaves behind. */
#include "reader/analyses/analysis.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"

/* All the spans of one name. But for `own_bytes`, it includes the spans within them. */
struct kind {
    uint32_t name;
    uint64_t spans, own_bytes, largest_bytes, outlived_bytes, live_bytes;
    struct amount allocated;
};

/* A span's `data`. A span within another of its name shares the scope around it, so that recursion
 * counts nothing twice. */
struct scope {
    struct scope *outer;
    uint32_t name;
    uint64_t bytes, live_bytes;
};

struct span_memory {
    const struct stream *stream;
    GArray *kinds;                 /* struct kind, by name */
    struct site_totals *sites;     /* of the blocks from within spans */
    struct site_totals *left_over; /* with a kind's name for a stack */
    struct dated_sites *dates;     /* or NULL */
};

static struct kind *kind_named(struct span_memory *self, uint32_t name)
{
    return array_slot(self->kinds, struct kind, name);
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
    struct scope *outer = span->data = span->parent ? span->parent->data : NULL;
    if (is_within(outer, span->name))
        return;
    span->data = g_memdup2(&(struct scope){.outer = outer, .name = span->name}, sizeof *outer);
    span->free_data = g_free;
}

static void end_span(void *state, struct span *span)
{
    const struct scope *scope = span->data;
    bool owns_scope = span->free_data != NULL;
    if (owns_scope && span->cut == SPAN_WHOLE)
        kind_named(state, span->name)->outlived_bytes += scope->live_bytes;
}

/* `change` wraps around if it is a fall. */
static void change_live_bytes(struct span_memory *self, const struct span *span, uint64_t change)
{
    for (struct scope *scope = span->data; scope; scope = scope->outer) {
        scope->live_bytes += change;
        kind_named(self, scope->name)->live_bytes += change;
    }
}

static void count_removal(struct span_memory *self, const struct step *step)
{
    if (!step_is_left_over(step)) {
        change_live_bytes(self, step->released_span, -step->removed.bytes);
        return;
    }
    for (const struct scope *scope = step->released_span->data; scope; scope = scope->outer) {
        kind_named(self, scope->name)->live_bytes -= step->removed.bytes;
        site_totals_add_left_over(self->left_over,
                                  (struct site){.stack = scope->name, .amount = step->removed},
                                  holder_of(step));
    }
}

static void count_allocation(struct span_memory *self, const struct step *step)
{
    const struct span *span = step->span;
    const struct event *event = step->event;
    struct amount amount = step->added;
    for (struct scope *scope = span->data; scope; scope = scope->outer) {
        struct kind *kind = kind_named(self, scope->name);
        scope->bytes += amount.bytes;
        amount_add(&kind->allocated, amount);
        kind->largest_bytes = MAX(kind->largest_bytes, scope->bytes);
    }
    kind_named(self, span->name)->own_bytes += amount.bytes;
    dated_sites_add_at(self->dates, event->stack, amount, event->time_ns);
}

/* The blocks are those allocated within a span and within the window. */
static void take_step(void *state, const struct step *step)
{
    struct span_memory *self = state;
    struct step counted = *step;
    uint64_t from_ns = stream_window_start(self->stream);
    if (step->flags & STEP_REMOVES_BLOCK && step->released_span &&
        step->released.time_ns >= from_ns)
        count_removal(self, step);
    else
        counted.flags &= (uint16_t)~STEP_REMOVES_BLOCK;
    if (step->flags & STEP_ADDS_BLOCK && step->span && step_birth_ns(step) >= from_ns) {
        change_live_bytes(self, step->span, step->added.bytes);
        if (step->flags & STEP_SHOWN)
            count_allocation(self, step);
    } else {
        counted.flags &= (uint16_t)~STEP_ADDS_BLOCK;
    }
    site_totals_count_blocks(self->sites, &counted, 1);
}

static void *start(struct analysis *analysis)
{
    struct owner *owner = stream_owner(analysis->stream);
    struct span_memory *self = owned_new(owner, struct span_memory);
    *self = (struct span_memory){
        .stream = analysis->stream,
        .kinds = owned_array(owner, sizeof(struct kind)),
        .sites = site_totals_new_owned(owner, analysis->trace),
        .left_over = site_totals_new_owned(owner, analysis->trace),
        .dates = analysis_start_dates(analysis, &span_metric),
    };
    stream_follow_spans(analysis->stream, &(struct span_observer){.begin = begin_span,
                                                                  .end = end_span,
                                                                  .step = take_step,
                                                                  .state = self,
                                                                  .needs_only_spans = true,
                                                                  .needs_released_span = true});
    return self;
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
    FOR_EACH (const struct kind, kind, kinds) {
        uint64_t left_over = site_totals_of(self->left_over, kind->name, SITE_IN_SCOPE).bytes;
        if (kind->spans || kind->allocated.blocks)
            profile_add_row(profile, (union cell[]){{kind->spans},
                                                    {kind->allocated.bytes},
                                                    {kind->allocated.blocks},
                                                    {kind->own_bytes},
                                                    {kind->largest_bytes},
                                                    {kind->outlived_bytes},
                                                    {kind->live_bytes + left_over},
                                                    {.text = trace_name(trace, kind->name)->text}});
    }
}

static void collect(void *state, struct analysis *analysis, struct profile *profile)
{
    const struct span_memory *self = state;
    site_totals_set_scope(self->sites, &analysis->live);
    site_totals_set_scope(self->left_over, &analysis->live);
    for (unsigned i = 0; i < site_totals_count(self->sites); i++) {
        struct site site = site_totals_at(self->sites, i, SITE_ALLOCATED);
        struct amount live = site_totals_at(self->sites, i, SITE_IN_SCOPE).amount;
        profile_add(profile, site.stack, site.amount, &live.bytes);
    }
    uint64_t live_bytes = site_totals_sum(self->sites, SITE_IN_SCOPE).bytes;
    add_rows(self, analysis->trace, profile);
    profile->facts[0] = live_bytes;
    profile->facts[1] =
        site_totals_sum(analysis->totals, SITE_ALLOCATED).bytes - profile->main.total.bytes;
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
    .collect = collect,
    .describe = describe,
};
