#include "reader/views/top/watch.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"

static void collect_held(G_GNUC_UNUSED void *state, struct analysis *analysis,
                         struct profile *profile)
{
    profile_take_sites(profile, site_totals_list(analysis->totals, SITE_HELD));
}

/* Unlike `leaks`, it leaves out the processes that have ended, and so adds up to the heap. */
static const struct metric held_metric = {
    .name = "held",
    .order = BY_BYTES,
    .needs = NEEDS_SURVIVORS,
    .scope = SCOPE_WHOLE_RUN,
    .collect = collect_held,
};

static void clear_profiles(void *data)
{
    struct look_profiles *profiles = data;
    g_clear_pointer(&profiles->held, profile_free);
    g_clear_pointer(&profiles->allocated, profile_free);
}

static struct look_profiles *profiles_for_new_look(const struct watch *watch)
{
    uint64_t event_count = watch_event_count(watch);
    if (watch->now && !watch->finished && watch->now->profiles->event_count == event_count)
        return g_rc_box_acquire(watch->now->profiles);
    struct look_profiles *profiles = g_rc_box_new0(struct look_profiles);
    profiles->event_count = event_count;
    return profiles;
}

static void clear_look(void *data)
{
    struct look *look = data;
    stats_free(look->stats);
    g_rc_box_release_full(look->profiles, clear_profiles);
}

static void replace_look(struct look **place, struct look *look)
{
    struct look *old = *place;
    *place = look ? g_rc_box_acquire(look) : NULL;
    if (old)
        g_rc_box_release_full(old, clear_look);
}

static void release_looks(void *data)
{
    struct watch *watch = data;
    replace_look(&watch->now, NULL);
    replace_look(&watch->before, NULL);
    replace_look(&watch->next_before, NULL);
}

struct watch *watch_new(struct stream *stream, struct symbols *symbols,
                        const struct analysis_settings *settings)
{
    struct watch *watch = owned_new(stream_owner(stream), struct watch);
    watch->analysis = analysis_new(stream, symbols, settings);
    analysis_follow(watch->analysis, &temporary_metric);
    watch->tasks = tasks_new(stream);
    watch->calls = call_times_new(stream, WATCH_SLOW_CALLS);
    watch->spans = span_times_new(stream);
    watch->collector = collector_times_new(stream);
    watch_look(watch, true);
    return own(stream_owner(stream), watch, release_looks);
}

static uint64_t time_between(const struct look *earlier, const struct look *later)
{
    return later->stats->times.to_ns - earlier->stats->times.to_ns;
}

void watch_look(struct watch *watch, bool is_behind)
{
    struct look *look = g_rc_box_new0(struct look);
    look->stats = stats_new(watch->analysis->tally, !is_behind);
    look->profiles = profiles_for_new_look(watch);
    replace_look(&watch->now, look);
    g_rc_box_release(look);
    watch->is_behind = is_behind;

    if (watch->finished || !look->stats->times.to_ns) {
        replace_look(&watch->before, NULL);
    } else if (!watch->next_before) {
        replace_look(&watch->next_before, look);
    } else if (!watch->before || time_between(watch->next_before, look) >= SECOND_NS) {
        replace_look(&watch->before, watch->next_before);
        replace_look(&watch->next_before, look);
    }
}

void watch_finish(struct watch *watch)
{
    stream_finish(watch->analysis->stream);
    watch->finished = true;
    watch_look(watch, false);
}

void watch_take_profiles(struct watch *watch)
{
    struct look_profiles *profiles = watch->now->profiles;
    if (profiles->held)
        return;
    profiles->held =
        analysis_profile(watch->analysis, watch->finished ? &leaks_metric : &held_metric);
    profiles->allocated = analysis_profile(watch->analysis, &allocations_metric);
    const GArray *runtime = profiles->held->runtime.sites;
    FOR_EACH (const struct site, site, runtime)
        site_list_add(&profiles->held->main, *site);
}

uint64_t watch_event_count(const struct watch *watch)
{
    const GArray *processes = watch->analysis->tally->processes;
    uint64_t count = 0;
    FOR_EACH (const struct process_tally, process, processes)
        count += process->events;
    return count;
}

uint64_t watch_elapsed_ns(const struct watch *watch)
{
    return watch->before ? time_between(watch->before, watch->now) : 0;
}
