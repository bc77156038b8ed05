#include "reader/sources/ocaml/numbering.h"

#include <glib.h>

enum {
    MINOR_ALLOCATED = 5,
    FIRST_COUNTER_OF_5_3 = 17,
    MINOR_BEFORE_5_3 = 10,
    MINOR_SINCE_5_3 = 11,
    PHASES_BEFORE_5_3 = 44,
};

/* As numbered since 5.3. */
static const char *const phases[] = {
    "explicit_gc_set",
    "explicit_gc_stat",
    "explicit_gc_minor",
    "explicit_gc_major",
    "explicit_gc_full_major",
    "explicit_gc_compact",
    "major",
    "major_sweep",
    "major_mark_roots",
    "major_memprof_roots",
    "major_mark",
    "minor",
    "minor_local_roots",
    "minor_memprof_roots",
    "minor_memprof_clean",
    "minor_finalized",
    "explicit_gc_major_slice",
    "finalise_update_first",
    "finalise_update_last",
    "interrupt_remote",
    "major_ephe_mark",
    "major_ephe_sweep",
    "major_finish_marking",
    "major_gc_cycle_domains",
    "major_gc_phase_change",
    "major_gc_stw",
    "major_mark_opportunistic",
    "major_slice",
    "major_finish_cycle",
    "minor_clear",
    "minor_finalizers_oldify",
    "minor_global_roots",
    "minor_leave_barrier",
    "stw_api_barrier",
    "stw_handler",
    "stw_leader",
    "major_finish_sweeping",
    "major_memprof_clean",
    "minor_finalizers_admin",
    "minor_remembered_set",
    "minor_remembered_set_promote",
    "minor_local_roots_promote",
    "domain_condition_wait",
    "domain_resize_heap_reservation",
    "compaction",
    "compaction_evacuate",
    "compaction_forward",
    "compaction_release",
    "empty_minor",
    "minor_ephe_clean",
};

static const unsigned phases_inserted_in_5_3[] = {9, 13, 14, 37};

static const char *const counters[] = {
    "force_minor_alloc_small",
    "force_minor_make_vect",
    "force_minor_set_minor_heap_size",
    "force_minor_memprof",
    "minor_promoted",
    "minor_allocated",
    "request_major_alloc_shr",
    "request_major_adjust_gc_speed",
    "request_minor_realloc_ref_table",
    "request_minor_realloc_ephe_ref_table",
    "request_minor_realloc_custom_table",
    "major_heap_pool_words",
    "major_heap_pool_live_words",
    "major_heap_large_words",
    "major_heap_pool_frag_words",
    "major_heap_pool_live_blocks",
    "major_heap_large_blocks",
    "major_heap_words",
    "major_allocated_words",
    "major_allocated_work",
    "major_dependent_work",
    "major_extra_work",
    "major_work_counter",
    "major_alloc_counter",
    "major_slice_target",
    "major_slice_budget",
    "minor_allocated_words",
    "minor_promoted_words",
};

static const char *const lifecycles[] = {
    "ring_start",  "ring_stop",  "ring_pause",   "ring_resume",
    "fork_parent", "fork_child", "domain_spawn", "domain_terminate",
};

static const char *const buckets[HISTOGRAM_BUCKETS] = {
    "words_0",        "words_1",        "words_2",        "words_3",        "words_4",
    "words_5",        "words_6",        "words_7",        "words_8",        "words_9",
    "words_10_to_19", "words_20_to_29", "words_30_to_39", "words_40_to_49", "words_50_to_59",
    "words_60_to_69", "words_70_to_79", "words_80_to_89", "words_90_to_99", "words_100_up",
};

enum numbering numbering_shown_by(uint64_t header, uint64_t previous_header)
{
    enum message_type type = header_type(header);
    unsigned id = header_id(header);
    if ((type == MESSAGE_COUNTER && id >= FIRST_COUNTER_OF_5_3) ||
        (type == MESSAGE_PHASE_BEGIN && id >= PHASES_BEFORE_5_3))
        return NUMBERING_SINCE_5_3;

    /* A minor collection reports what was allocated just before it ends. */
    if (type != MESSAGE_PHASE_END || header_type(previous_header) != MESSAGE_COUNTER ||
        header_id(previous_header) != MINOR_ALLOCATED)
        return NUMBERING_UNKNOWN;
    if (id == MINOR_BEFORE_5_3)
        return NUMBERING_BEFORE_5_3;
    return id == MINOR_SINCE_5_3 ? NUMBERING_SINCE_5_3 : NUMBERING_UNKNOWN;
}

bool phase_depends_on_numbering(unsigned id)
{
    return id >= phases_inserted_in_5_3[0];
}

const char *phase_name(unsigned id, enum numbering numbering)
{
    if (numbering == NUMBERING_BEFORE_5_3)
        for (size_t i = 0; i < G_N_ELEMENTS(phases_inserted_in_5_3); i++)
            id += id >= phases_inserted_in_5_3[i];
    return id < G_N_ELEMENTS(phases) ? phases[id] : NULL;
}

const char *counter_name(unsigned id)
{
    return id < G_N_ELEMENTS(counters) ? counters[id] : NULL;
}

const char *lifecycle_name(unsigned id)
{
    return id < G_N_ELEMENTS(lifecycles) ? lifecycles[id] : NULL;
}

const char *histogram_bucket_name(unsigned bucket)
{
    return buckets[bucket];
}
