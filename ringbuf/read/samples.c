#include "ringbuf/read/samples.h"

#include <string.h>

static bool is_sound(const struct ring_sample *sample)
{
    return sample->address && sample->size && sample->level >= 1 &&
           sample->level <= MAX_SAMPLE_LEVEL && sample->depth <= RING_MAX_DEPTH;
}

/* False if the slot is damaged. */
static bool visit_slot(const struct ring_view *view, ring_ref entry, const struct ring_sample *slot,
                       ring_sample_visitor *visit, void *context)
{
    /* What is copied must be seen as it was when this version was stored. */
    uint32_t version = atomic_load_explicit(&slot->version, memory_order_acquire);
    if (version % 2 == 0)
        return true;

    struct ring_sample copy;
    uint32_t frames[RING_MAX_DEPTH];
    memcpy(&copy, slot, sizeof copy);
    size_t frames_size = copy.depth * sizeof *frames;
    bool sound = is_sound(&copy) && ring_view_entry(view, entry, sizeof copy + frames_size);
    if (sound)
        memcpy(frames, slot->frames, frames_size);

    /* If any copied byte was a later sample's, the next load must see a later version. */
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load_explicit(&slot->version, memory_order_relaxed) != version)
        return true;
    if (sound)
        visit(context, &copy, frames);
    return sound;
}

bool ring_view_each_sample(const struct ring_view *view, ring_sample_visitor *visit, void *context)
{
    const struct ring_sample *slot;
    size_t most = (view->checked.first_tables_size + view->further.size) / sizeof *slot;
    size_t live = 0;
    bool sound = true;
    /* A slot that is in the list must be seen linked. */
    ring_ref entry = atomic_load_explicit(&view->header->samples, memory_order_acquire);
    for (; most-- > 0 && live <= (size_t)2 * RING_MAX_SAMPLES &&
           (slot = ring_view_entry(view, entry, sizeof *slot));
         entry = slot->next) {
        live += slot->version % 2;
        sound &= visit_slot(view, entry, slot, visit, context);
    }
    return sound && entry == 0;
}
