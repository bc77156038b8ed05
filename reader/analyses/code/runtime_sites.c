#include "reader/analyses/code/runtime_sites.h"

#include "reader/analyses/amount.h"
#include "reader/analyses/code/runtimes.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"
#include "reader/model/estimate.h"

/* The global one, and one for each standard stream. */
enum { MOST_KEPT_LOCALES = 9 };

/* What one call has left. */
struct objects {
    enum runtime_claim kind;
    unsigned depth; /* of the site that counts them */
    uint64_t count, bytes;
};

/* Those that can have left blocks at a stack. */
struct holders {
    uint64_t processes, most_threads;
};

struct judge {
    const struct trace *trace;
    GHashTable *by_executable; /* struct holders; NULL until it is needed */
    struct holders all;
    struct site_table calls; /* struct objects */
    uint64_t locales, sample_interval;
};

static GHashTable *find_unnamed_keepers(struct codes *codes, const GArray *sites)
{
    GHashTable *keepers = g_hash_table_new(NULL, NULL);
    FOR_EACH (const struct site, site, sites) {
        const struct code *keeper = unnamed_keeper_in_stack(codes, site->stack);
        if (keeper)
            g_hash_table_add(keepers, (void *)keeper);
    }
    return keepers;
}

static void count_holders(struct judge *judge)
{
    judge->by_executable = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    FOR_EACH_POINTER (const struct process, process, judge->trace->processes) {
        struct holders *holders = g_hash_table_lookup(judge->by_executable, process->executable);
        if (!holders) {
            holders = g_new0(struct holders, 1);
            g_hash_table_insert(judge->by_executable, (void *)process->executable, holders);
        }
        holders->processes += process_count(process);
        holders->most_threads = MAX(holders->most_threads, process->totals.threads);
        judge->all.most_threads = MAX(judge->all.most_threads, process->totals.threads);
    }
}

/* The shells and tools around a program must not raise its bound. */
static struct holders holders_of(struct judge *judge, uint32_t stack)
{
    const struct trace *trace = judge->trace;
    if (!judge->by_executable)
        count_holders(judge);
    for (; stack != NO_STACK; stack = trace_stack(trace, stack).caller) {
        uint32_t module = trace_frame(trace, trace_stack(trace, stack).frame)->module;
        const struct holders *own =
            module == NO_ID
                ? NULL
                : g_hash_table_lookup(judge->by_executable, trace_module(trace, module)->path);
        if (own)
            return (struct holders){MIN(own->processes, judge->all.processes), own->most_threads};
    }
    return judge->all;
}

static void add_part(struct judge *judge, struct claim claim, struct amount amount)
{
    struct objects *objects = site_table_get(&judge->calls, claim.call);
    if (!objects->count || claim.depth < objects->depth)
        *objects = (struct objects){claim.kind, claim.depth, amount.blocks, objects->bytes};
    else if (claim.depth == objects->depth)
        objects->count = MAX(objects->count, amount.blocks);
    objects->bytes += amount.bytes;
}

static bool is_within_bound(struct judge *judge, struct claim claim)
{
    const struct objects *objects = site_table_find(&judge->calls, claim.call);
    /* One sample stands for many blocks. */
    if (judge->sample_interval &&
        objects->bytes <= estimate_largest_error(0, judge->sample_interval))
        return true;
    if (claim.kind != CLAIM_THREAD && judge->locales > MOST_KEPT_LOCALES * judge->all.processes)
        return false;
    if (objects->count == 1)
        return true;
    struct holders holders = holders_of(judge, claim.call);
    uint64_t each = claim.kind == CLAIM_THREAD ? MAX(holders.most_threads, 1) : 1;
    return objects->count <= holders.processes * each;
}

bool *find_runtime_sites(struct codes *codes, const GArray *sites, unsigned processes,
                         uint64_t sample_interval)
{
    struct judge judge = {.trace = codes_trace(codes),
                          .all.processes = MAX(processes, 1),
                          .sample_interval = sample_interval};
    site_table_init(&judge.calls, sizeof(struct objects));
    g_autoptr(GHashTable) keepers = find_unnamed_keepers(codes, sites);
    g_autofree struct claim *claims = g_new(struct claim, sites->len);
    for (guint i = 0; i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        claims[i] = runtime_claim_on_stack(codes, keepers, site->stack);
        if (claim_is_bounded(claims[i]))
            add_part(&judge, claims[i], site->amount);
    }
    for (unsigned i = 0; i < site_table_count(&judge.calls); i++) {
        const struct objects *objects = site_table_at(&judge.calls, i);
        judge.locales += objects->kind == CLAIM_LOCALE ? objects->count : 0;
    }
    bool *answers = g_new(bool, sites->len);
    for (guint i = 0; i < sites->len; i++)
        answers[i] = claim_is_bounded(claims[i]) ? is_within_bound(&judge, claims[i])
                                                 : claims[i].kind == CLAIM_ALWAYS;
    site_table_clear(&judge.calls);
    g_clear_pointer(&judge.by_executable, g_hash_table_unref);
    return answers;
}
