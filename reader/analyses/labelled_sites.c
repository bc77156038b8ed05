#include "reader/analyses/labelled_sites.h"

#include "reader/analyses/spans.h"
#include "reader/stream/live_blocks.h"

struct labelled_sites {
    const struct trace *trace;
    struct spans *spans;
    GPtrArray *all;
    GHashTable *set;   /* the same sites, to be found by their labels */
    GPtrArray *recent; /* by stack: the site that was last used, or NULL */
    /* By process: NULL, or the struct live_blocks of those that were allocated within a span. Each
     * has the span's name in place of its stack. */
    GPtrArray *span_blocks;
};

static guint hash_labels(const void *key)
{
    const struct labelled_site *site = key;
    return site->stack * 0x9e3779b1U + site->thread * 0x85ebca6bU + site->span;
}

static gboolean labels_equal(const void *left, const void *right)
{
    const struct labelled_site *a = left;
    const struct labelled_site *b = right;
    return a->stack == b->stack && a->thread == b->thread && a->span == b->span;
}

static struct labelled_site *site_for(struct labelled_sites *sites, uint32_t stack, uint32_t thread,
                                      uint32_t span)
{
    if (stack >= sites->recent->len)
        g_ptr_array_set_size(sites->recent, (int)stack + 1);
    struct labelled_site *site = sites->recent->pdata[stack];
    if (site && site->thread == thread && site->span == span)
        return site;

    struct labelled_site labels = {.stack = stack, .thread = thread, .span = span};
    site = g_hash_table_lookup(sites->set, &labels);
    if (!site) {
        site = g_memdup2(&labels, sizeof labels);
        g_ptr_array_add(sites->all, site);
        g_hash_table_add(sites->set, site);
    }
    sites->recent->pdata[stack] = site;
    return site;
}

static void remember_span(GPtrArray *by_process, const struct event *event, uint32_t span)
{
    if (event->process >= by_process->len)
        g_ptr_array_set_size(by_process, (int)event->process + 1);
    struct live_blocks *blocks = by_process->pdata[event->process];
    if (!blocks) {
        blocks = by_process->pdata[event->process] = g_new(struct live_blocks, 1);
        live_blocks_init(blocks);
    }
    *live_blocks_claim(blocks, event->block.address) =
        (struct block){.address = event->block.address, .stack = span};
}

static uint32_t take_span(GPtrArray *by_process, uint32_t process, uint64_t address)
{
    struct live_blocks *blocks = process < by_process->len ? by_process->pdata[process] : NULL;
    struct block block;
    return blocks && live_blocks_take(blocks, address, &block) ? block.stack : NO_ID;
}

static void remove_block(struct labelled_sites *sites, const struct step *step)
{
    const struct block *block = &step->released;
    uint32_t process = trace_thread(sites->trace, block->thread)->process;
    uint32_t span = take_span(sites->span_blocks, process, block->address);
    struct labelled_site *site = site_for(sites, block->stack, block->thread, span);
    struct amount amount = amount_removed_by(step);
    amount_subtract(&site->held, amount);
    if (step->flags & STEP_LEFT_OVER)
        amount_add(&site->left_over, amount);
}

static void add_block(struct labelled_sites *sites, const struct step *step,
                      const struct span *open)
{
    const struct event *event = step->event;
    /* A sample that is recalled was not allocated in the span that is open now. */
    uint32_t span = open && event->kind != EVENT_RECALL ? open->name : NO_ID;
    struct labelled_site *site = site_for(sites, event->stack, event->thread, span);
    struct amount amount = amount_added_by(step);
    if (step->flags & STEP_SHOWN)
        amount_add(&site->allocated, amount);
    amount_add(&site->held, amount);
    if (span != NO_ID)
        remember_span(sites->span_blocks, event, span);
}

static void take_step(void *state, const struct step *step, struct span *span,
                      G_GNUC_UNUSED uint64_t task)
{
    if (step->flags & STEP_REMOVES_BLOCK)
        remove_block(state, step);
    if (step->flags & STEP_ADDS_BLOCK)
        add_block(state, step, span);
}

static void free_blocks(void *blocks)
{
    if (blocks)
        live_blocks_clear(blocks);
    g_free(blocks);
}

struct labelled_sites *labelled_sites_new(struct stream *stream)
{
    struct labelled_sites *sites = g_new(struct labelled_sites, 1);
    *sites = (struct labelled_sites){
        .trace = stream_trace(stream),
        .spans = spans_new(stream, &(struct span_observer){.step = take_step, .state = sites}),
        .all = g_ptr_array_new_with_free_func(g_free),
        .set = g_hash_table_new(hash_labels, labels_equal),
        .recent = g_ptr_array_new(),
        .span_blocks = g_ptr_array_new_with_free_func(free_blocks),
    };
    return sites;
}

void labelled_sites_free(struct labelled_sites *sites)
{
    spans_free(sites->spans);
    g_ptr_array_unref(sites->span_blocks);
    g_ptr_array_unref(sites->recent);
    g_hash_table_unref(sites->set);
    g_ptr_array_unref(sites->all);
    g_free(sites);
}

const GPtrArray *labelled_sites_all(const struct labelled_sites *sites)
{
    return sites->all;
}
