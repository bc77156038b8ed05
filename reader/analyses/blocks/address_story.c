#include "reader/analyses/blocks/address_story.h"

static void add_chapter(struct address_story *story, const struct step *step, unsigned kind)
{
    struct chapter chapter = {kind, step->event->process, block_life_ended_by(step)};
    if (kind == CHAPTER_BLOCK && is_same_sample(&step->released, &story->set_aside))
        chapter.life.block.time_ns = story->set_aside.time_ns;
    if (kind == CHAPTER_BLOCK && step_sets_sample_aside(story->stream, step)) {
        story->set_aside = chapter.life.block;
        return;
    }
    story->set_aside.address = 0;
    g_queue_push_tail(&story->chapters, g_memdup2(&chapter, sizeof chapter));
    if (++story->count > story->most_kept && story->most_kept)
        g_free(g_queue_pop_head(&story->chapters));
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct address_story *story = state;
    const struct filter *filter = stream_filter(story->stream);
    if (!stream_window_is_open(story->stream))
        return;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (step->flags & STEP_REMOVES_BLOCK)
            add_chapter(story, step, CHAPTER_BLOCK);
        else if (step_is_stray_free(step))
            add_chapter(story, step, CHAPTER_STRAY_FREE);
        else if (step->flags & STEP_REMOVES_MAPPING &&
                 filter_takes_range(filter, step->released.address, step->released.size))
            add_chapter(story, step, CHAPTER_MAPPING);
    }
}

static void free_chapters(void *story)
{
    g_queue_clear_full(&((struct address_story *)story)->chapters, g_free);
}

struct address_story *address_story_new(struct stream *stream, uint64_t most_kept)
{
    struct address_story *story = owned_new(stream_owner(stream), struct address_story);
    *story = (struct address_story){.stream = stream, .most_kept = most_kept};
    stream_add_consumer(stream, take_steps, story);
    return own(stream_owner(stream), story, free_chapters);
}
