/* The live samples that a ring keeps outside its blocks, as events. */
#include "reader/base/order.h"
#include "reader/sources/ring/image.h"
#include "ringbuf/read/samples.h"

struct recalled_sample {
    uint64_t address, size;
    uint64_t stamp, time_ns;
    uint32_t thread_number;
    int32_t tid;
    uint32_t stack;
    uint8_t call, level;
};

struct recalling {
    struct code_map *code;
    GArray *samples;
};

static void take_sample(void *context, const struct ring_sample *sample, const uint32_t *frames)
{
    struct recalling *recalling = context;
    struct recalled_sample recalled = {
        .address = sample->address,
        .size = sample->size,
        .stamp = sample->stamp,
        .time_ns = sample->time_ns,
        .thread_number = sample->thread,
        .tid = sample->tid,
        .stack = code_map_stack(recalling->code, frames, sample->depth),
        .call = sample->call < CALL_COUNT ? sample->call : CALL_NONE,
        .level = sample->level,
    };
    g_array_append_val(recalling->samples, recalled);
}

static int compare_stamps(const void *left, const void *right)
{
    return larger_first(((const struct recalled_sample *)right)->stamp,
                        ((const struct recalled_sample *)left)->stamp);
}

/* Oldest first. */
static GArray *recall_samples(struct code_map *code)
{
    struct recalling recalling = {code, g_array_new(false, false, sizeof(struct recalled_sample))};
    code->damaged |= !ring_view_each_sample(&code->file->view, take_sample, &recalling);
    g_array_sort(recalling.samples, compare_stamps);
    return recalling.samples;
}

static bool has_been_sampled(const struct image *image)
{
    return image->file->view.header->modes_used & 1U << MODE_SAMPLED;
}

static void add_recall(struct image *image, const struct recalled_sample *sample)
{
    struct event *event = image_add_event(
        image, EVENT_RECALL, image_thread_numbered(image, sample->thread_number, sample->tid));
    event->call = sample->call;
    event->flags = (uint8_t)(sample->level << EVENT_SAMPLE_SHIFT);
    event->stack = sample->stack;
    event->block.address = sample->address;
    event->block.size = sample->size;
}

void image_recall_if_wrapped(struct image *image)
{
    image->recalled = image_has_wrapped(image) && has_been_sampled(image)
                          ? recall_samples(&image->code)
                          : g_array_new(false, false, sizeof(struct recalled_sample));
}

uint64_t image_next_recall_stamp(const struct image *image)
{
    return image->next_recalled < image->recalled->len
               ? g_array_index(image->recalled, struct recalled_sample, image->next_recalled).stamp
               : UINT64_MAX;
}

void image_add_next_recall(struct image *image)
{
    const struct recalled_sample *sample =
        &g_array_index(image->recalled, struct recalled_sample, image->next_recalled++);
    timebase_reach(&image->timebase, sample->time_ns);
    add_recall(image, sample);
}

void image_recall_after_loss(struct image *image)
{
    if (!has_been_sampled(image))
        return;
    g_autoptr(GArray) samples = recall_samples(&image->code);
    image_add_event(image, EVENT_RECALL, image->main_thread);
    for (guint i = 0; i < samples->len; i++)
        add_recall(image, &g_array_index(samples, struct recalled_sample, i));
}
