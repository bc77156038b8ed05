#include "reader/analyses/history/dated_sites.h"

#include "reader/analyses/history/slicing.h"
#include "reader/analyses/site_table.h"
#include "reader/base/containers.h"

enum { FEWEST_TO_MERGE = 4096 };

/* Amounts mostly come in the order of time, and then join their stack's latest. The others are
 * appended, and merged whenever the array has doubled. */
struct dated_sites {
    const struct stream *stream;
    struct slicing slicing;
    GArray *amounts;          /* struct dated_amount */
    struct site_table latest; /* unsigned: an index there, which a merge may have outdated */
    unsigned merged_length;
};

G_STATIC_ASSERT(MOST_SLICES <= UINT16_MAX + 1);

/* Amounts with the same place are summed. */
static uint64_t place_of(const struct dated_amount *dated)
{
    return (uint64_t)dated->key << 32 | (uint32_t)dated->first << 16 | dated->last;
}

static int compare_places(const void *left, const void *right)
{
    return larger_first(place_of(right), place_of(left));
}

static void add_amount(void *sum, const void *part)
{
    amount_add(&((struct dated_amount *)sum)->amount, ((const struct dated_amount *)part)->amount);
}

void dated_amounts_merge(GArray *amounts)
{
    array_sort_unique(amounts, compare_places, add_amount);
}

static void merge(struct dated_sites *sites)
{
    dated_amounts_merge(sites->amounts);
    sites->merged_length = sites->amounts->len;
}

static void reach(struct dated_sites *sites, uint64_t time_ns)
{
    unsigned doublings = slicing_reach(&sites->slicing, sites->stream, time_ns);
    if (G_LIKELY(!doublings))
        return;
    FOR_EACH (struct dated_amount, dated, sites->amounts) {
        dated->first = (uint16_t)((uint64_t)dated->first >> doublings);
        dated->last = (uint16_t)((uint64_t)dated->last >> doublings);
    }
    merge(sites);
}

struct dated_sites *dated_sites_new(struct owner *owner, const struct stream *stream)
{
    struct dated_sites *sites = owned_new(owner, struct dated_sites);
    sites->stream = stream;
    sites->slicing = SLICING_BEFORE_WINDOW;
    sites->amounts = owned_array(owner, sizeof(struct dated_amount));
    site_table_init_owned(owner, &sites->latest, sizeof(unsigned));
    return sites;
}

void dated_sites_add(struct dated_sites *sites, uint32_t stack, struct amount amount,
                     uint64_t first_ns, uint64_t last_ns)
{
    reach(sites, last_ns);
    if (first_ns < sites->slicing.origin_ns)
        return;
    struct dated_amount dated = {stack, (uint16_t)slice_at(sites->slicing, MIN(first_ns, last_ns)),
                                 (uint16_t)slice_at(sites->slicing, last_ns), amount};
    struct dated_amount *all = (struct dated_amount *)sites->amounts->data;
    unsigned *latest = site_table_get(&sites->latest, stack);
    if (*latest < sites->amounts->len && place_of(&all[*latest]) == place_of(&dated)) {
        amount_add(&all[*latest].amount, amount);
        return;
    }
    *latest = sites->amounts->len;
    g_array_append_val(sites->amounts, dated);
    if (sites->amounts->len > 2 * sites->merged_length + FEWEST_TO_MERGE)
        merge(sites);
}

void dated_sites_list(struct dated_sites *sites, GArray *amounts)
{
    reach(sites, stream_times(sites->stream).to_ns);
    g_array_append_vals(amounts, sites->amounts->data, sites->amounts->len);
}
