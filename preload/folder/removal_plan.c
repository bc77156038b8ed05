#include "preload/folder/removal_plan.h"

enum { MILLISECOND_NS = 1000000, CLASSES_PER_DOUBLING = 4 };

static uint64_t less(uint64_t amount, uint64_t taken)
{
    return amount > taken ? amount - taken : 0;
}

static uint64_t least_age_ms(unsigned class)
{
    uint64_t first = CLASSES_PER_DOUBLING + class % CLASSES_PER_DOUBLING;
    return (first << class / CLASSES_PER_DOUBLING) - CLASSES_PER_DOUBLING;
}

static unsigned class_of_age(uint64_t age_ms)
{
    unsigned class = 0;
    for (unsigned step = AGE_CLASSES / 2; step; step /= 2)
        class += least_age_ms(class + step) <= age_ms ? step : 0;
    return class;
}

void census_add(struct census *census, const struct weighed_ring *ring)
{
    uint64_t age_ms = less(census->started_ns, ring->written_ns) / MILLISECOND_NS;
    census->bytes += ring->bytes;
    if (ring->ending != MUST_STAY)
        census->bytes_by_age[ring->ending][class_of_age(age_ms)] += ring->bytes;
}

struct removal_plan plan_removals(const struct census *census, uint64_t budget)
{
    struct removal_plan plan = {.bytes = census->bytes};
    uint64_t excess = less(census->bytes, budget);
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        uint64_t *older = &plan.bytes_by_ending[ending];
        for (unsigned class = AGE_CLASSES; class -- > 0;) {
            uint64_t bytes = census->bytes_by_age[ending][class];
            /* The youngest class also has what was written after the start, or seems to be. */
            if (bytes && *older < excess)
                plan.due_ns[ending] =
                    class ? less(census->started_ns, least_age_ms(class) * MILLISECOND_NS)
                          : UINT64_MAX;
            *older += bytes;
        }
    }
    return plan;
}

/* Without a bound, workers that a signal ends as a matter of course would crowd out all else. */
static uint64_t share_kept_for(enum ending ending, uint64_t budget)
{
    return ending == ENDED_BY_SIGNAL ? budget / 2 : ending == ENDED_FAILING ? budget / 4 : 0;
}

bool plan_removes(const struct removal_plan *plan, const struct weighed_ring *ring, uint64_t budget)
{
    if (plan->bytes <= budget || ring->ending == MUST_STAY ||
        ring->written_ns > plan->due_ns[ring->ending])
        return false;
    uint64_t others_of_its_kind = less(plan->bytes_by_ending[ring->ending], ring->bytes);
    uint64_t without_lesser = plan->bytes;
    for (enum ending lesser = 0; lesser < ring->ending; lesser++)
        without_lesser = less(without_lesser, plan->bytes_by_ending[lesser]);
    return without_lesser > budget || others_of_its_kind >= share_kept_for(ring->ending, budget);
}

void plan_note_removal(struct removal_plan *plan, const struct weighed_ring *ring)
{
    plan->bytes = less(plan->bytes, ring->bytes);
    plan->bytes_by_ending[ring->ending] = less(plan->bytes_by_ending[ring->ending], ring->bytes);
}
