#include "reader/analyses/profile.h"

#include "reader/analyses/history/dated_sites.h"
#include "reader/base/containers.h"
#include "reader/base/error.h"
#include "reader/base/units.h"

static struct site_list empty_list(void)
{
    return (struct site_list){.sites = g_array_new(false, false, sizeof(struct site))};
}

struct profile *profile_new(const struct metric *metric)
{
    struct profile *profile = g_new(struct profile, 1);
    *profile = (struct profile){
        .metric = metric,
        .main = empty_list(),
        .runtime = empty_list(),
        .suppressed = empty_list(),
        .unjoined = empty_list(),
        .cells = g_array_new(false, false, sizeof(union cell)),
        .dates = g_array_new(false, false, sizeof(struct dated_amount)),
        .details = g_ptr_array_new_with_free_func(g_free),
    };
    return profile;
}

void profile_free(struct profile *profile)
{
    g_array_unref(profile->main.sites);
    g_array_unref(profile->runtime.sites);
    g_array_unref(profile->suppressed.sites);
    g_array_unref(profile->unjoined.sites);
    g_array_unref(profile->cells);
    g_array_unref(profile->dates);
    g_ptr_array_unref(profile->details);
    g_free(profile->least_sizes);
    g_free(profile->headline);
    g_free(profile);
}

struct amount profile_error(const struct profile *profile, struct amount sum, uint32_t least_size)
{
    if (!profile->sample_interval)
        return (struct amount){0};
    return estimate_error(sum, least_size, profile->sample_interval);
}

void site_list_add(struct site_list *list, struct site site)
{
    g_array_append_val(list->sites, site);
    amount_add(&list->total, site.amount);
}

const uint64_t *profile_keep_details(struct profile *profile, const uint64_t *details)
{
    uint64_t *copy = g_memdup2(details, quantity_count(profile->metric->details) * sizeof *details);
    if (copy)
        g_ptr_array_add(profile->details, copy);
    return copy;
}

void profile_add(struct profile *profile, uint32_t stack, struct amount amount,
                 const uint64_t *details)
{
    site_list_add(&profile->main,
                  (struct site){stack, amount, profile_keep_details(profile, details)});
}

void profile_add_table(struct profile *profile, const struct site_table *table)
{
    for (unsigned i = 0; i < site_table_count(table); i++) {
        const struct amount *amount = site_table_at(table, i);
        profile_add(profile, site_table_stack_at(table, i), *amount,
                    (const uint64_t *)(amount + 1));
    }
}

void profile_take_sites(struct profile *profile, GArray *sites)
{
    FOR_EACH (const struct site, site, sites)
        site_list_add(&profile->main, *site);
    g_array_unref(sites);
}

void profile_add_row(struct profile *profile, const union cell *cells)
{
    g_array_append_vals(profile->cells, cells, quantity_count(profile->metric->columns));
}

void profile_set_headline(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(profile->headline);
    profile->headline = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

struct amount_text format_amount(const struct metric *metric, struct amount amount)
{
    struct amount_text result;
    g_snprintf(result.text, sizeof result.text, "%s in %s %s%s", format_bytes(amount.bytes).text,
               format_count(amount.blocks).text, metric->noun, plural(amount.blocks));
    return result;
}

static int compare_sites(const void *left, const void *right, void *metric)
{
    return metric_compare(metric, *(const struct site *)left, *(const struct site *)right);
}

void profile_sort(struct profile *profile)
{
    void *metric = (void *)profile->metric;
    g_array_sort_with_data(profile->main.sites, compare_sites, metric);
    g_array_sort_with_data(profile->unjoined.sites, compare_sites, metric);
    g_array_sort_with_data(profile->runtime.sites, compare_sites, metric);
    g_array_sort_with_data(profile->suppressed.sites, compare_sites, metric);
}

bool profile_check_known(const struct profile *profile, GError **error)
{
    return profile->certainty != ANSWER_UNKNOWN ||
           fail(error, "'%s' is unknown. %s", profile->metric->name, profile->caveat);
}
