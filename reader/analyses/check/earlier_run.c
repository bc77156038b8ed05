#include "reader/analyses/check/earlier_run.h"

#include "reader/base/containers.h"

struct earlier_run {
    /* struct earlier_command, by name: of programs as they were started, and of their forks. */
    GHashTable *commands[2];
    struct earlier_command gone; /* it borrows its functions */
};

struct limits limits_of_nothing(void)
{
    struct limits limits = {0};
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        limits.given[limit] = true;
    return limits;
}

static const char *function_name(struct folding *folding, uint32_t stack)
{
    const struct code *code = folded_code(folding, stack);
    return code ? code->at[GRAIN_FUNCTION]->name : "";
}

static uint64_t part_of(GHashTable *functions, const char *key)
{
    return functions ? (uintptr_t)g_hash_table_lookup(functions, key) : 0;
}

static GHashTable *sum_by_function(const struct profile *profile, struct folding *folding)
{
    GHashTable *functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; profile && i < profile->main.sites->len; i++) {
        const struct site *site = &g_array_index(profile->main.sites, struct site, i);
        const char *key = function_name(folding, site->stack);
        uint64_t sum =
            part_of(functions, key) + amount_weight(site->amount, profile->metric->order);
        g_hash_table_insert(functions, g_strdup(key), (void *)(uintptr_t)sum);
    }
    return functions;
}

static void free_command(void *data)
{
    struct earlier_command *command = data;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        g_clear_pointer(&command->by_limit[limit].functions, g_hash_table_unref);
    g_free(command);
}

static struct earlier_command *command_of(struct earlier_run *run, const struct process *process)
{
    GHashTable *commands = run->commands[process->origin == ORIGIN_FORK];
    if (!g_hash_table_contains(commands, process->command))
        g_hash_table_insert(commands, g_strdup(process->command),
                            g_new0(struct earlier_command, 1));
    return g_hash_table_lookup(commands, process->command);
}

struct earlier_run *earlier_run_new(const struct verdict *verdict, struct analysis *analysis)
{
    struct earlier_run *run = g_new0(struct earlier_run, 1);
    for (int is_fork = 0; is_fork < 2; is_fork++)
        run->commands[is_fork] =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_command);
    FOR_EACH (const struct process_stats, entry, verdict->stats->processes)
        command_of(run, entry->process)->lacks_scan |=
            entry->process->end != END_EXEC && !entry->figures.scan.scanned;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        const GArray *findings = verdict->by_limit[limit].findings;
        FOR_EACH (const struct finding, finding, findings) {
            struct earlier_command *command = command_of(run, finding->process);
            struct earlier_value *earlier = &command->by_limit[limit];
            if (finding->sites)
                command->unjoined_bytes =
                    MAX(command->unjoined_bytes, finding->sites->unjoined.total.bytes);
            earlier->is_unknown |= finding->doubt != NULL;
            /* The largest comes first. */
            if (!finding->doubt && !earlier->functions) {
                earlier->value = finding->value;
                earlier->functions = sum_by_function(finding->sites, analysis_folding(analysis));
            }
        }
    }
    return run;
}

void earlier_run_free(struct earlier_run *run)
{
    for (int is_fork = 0; is_fork < 2; is_fork++)
        g_hash_table_unref(run->commands[is_fork]);
    g_free(run);
}

static void take_if_larger(struct earlier_command *largest, const struct earlier_command *command)
{
    largest->lacks_scan |= command->lacks_scan;
    largest->unjoined_bytes = MAX(largest->unjoined_bytes, command->unjoined_bytes);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        bool is_unknown =
            largest->by_limit[limit].is_unknown || command->by_limit[limit].is_unknown;
        if (command->by_limit[limit].value > largest->by_limit[limit].value)
            largest->by_limit[limit] = command->by_limit[limit];
        largest->by_limit[limit].is_unknown = is_unknown;
    }
}

void earlier_run_pair(struct earlier_run *run, const struct stats *later)
{
    g_autoptr(GHashTable) remaining = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const struct process_stats, entry, later->processes)
        g_hash_table_add(remaining, (char *)entry->process->command);
    run->gone = (struct earlier_command){0};
    for (int is_fork = 0; is_fork < 2; is_fork++) {
        GHashTableIter commands;
        g_hash_table_iter_init(&commands, run->commands[is_fork]);
        for (void *name, *command; g_hash_table_iter_next(&commands, &name, &command);)
            if (!g_hash_table_contains(remaining, name))
                take_if_larger(&run->gone, command);
    }
}

const struct earlier_command *earlier_run_find(const struct earlier_run *run,
                                               const struct process *later)
{
    bool is_fork = later->origin == ORIGIN_FORK;
    const struct earlier_command *command =
        g_hash_table_lookup(run->commands[is_fork], later->command);
    if (!command)
        command = g_hash_table_lookup(run->commands[!is_fork], later->command);
    return command ? command : &run->gone;
}

void keep_grown_sites(struct profile *profile, const struct earlier_value *earlier,
                      struct folding *folding)
{
    g_autoptr(GHashTable) now = sum_by_function(profile, folding);
    g_autoptr(GArray) sites = profile->main.sites;
    profile->main = (struct site_list){.sites = g_array_new(false, false, sizeof(struct site))};
    FOR_EACH (const struct site, site, sites) {
        const char *key = function_name(folding, site->stack);
        if (part_of(now, key) > part_of(earlier->functions, key))
            site_list_add(&profile->main, *site);
    }
}
