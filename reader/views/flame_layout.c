#include "reader/views/flame_layout.h"

static int compare_widths(const void *left, const void *right, void *boxes)
{
    const struct flame_box *all = boxes;
    return larger_first(all[*(const uint32_t *)left].width, all[*(const uint32_t *)right].width);
}

static int compare_places(const void *left, const void *right)
{
    const struct flame_box *a = left;
    const struct flame_box *b = right;
    return a->start != b->start ? larger_first(b->start, a->start)
                                : larger_first(b->level, a->level);
}

/* Parents precede their children in `boxes`, whose widths are set. */
static GArray *arrange(struct flame_box *boxes, size_t count, unsigned finest)
{
    g_autoptr(GArray) ranked = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 1; i < count; i++)
        if (boxes[i].width && boxes[i].width >= boxes[0].width / finest)
            g_array_append_val(ranked, i);
    /* The sort is stable, so parents still come first. */
    g_array_sort_with_data(ranked, compare_widths, boxes);

    g_autofree uint64_t *filled = g_new0(uint64_t, count);
    GArray *placed = g_array_append_vals(g_array_new(false, false, sizeof *boxes), boxes, 1);
    for (unsigned i = 0; i < ranked->len; i++) {
        struct flame_box *box = &boxes[g_array_index(ranked, uint32_t, i)];
        box->level = boxes[box->parent].level + 1;
        box->start = boxes[box->parent].start + filled[box->parent];
        filled[box->parent] += box->width;
        g_array_append_vals(placed, box, 1);
    }
    g_array_sort(placed, compare_places);
    return placed;
}

GArray *flame_layout(const struct code_node *root, size_t count, enum amount_order order,
                     unsigned finest)
{
    g_autofree struct flame_box *boxes = g_new0(struct flame_box, count);
    for (size_t i = count; i-- > 0;) {
        const struct code_node *node = &root[i];
        struct flame_box *box = &boxes[i];
        box->code = node->code;
        box->amounts[BEFORE] = node->total_before;
        box->amounts[AFTER] = node->total;
        box->width +=
            MAX(amount_weight(node->self_before, order), amount_weight(node->self, order));
        if (!i)
            break;
        box->parent = (uint32_t)(node->parent - root);
        boxes[box->parent].width += box->width;
    }
    return arrange(boxes, count, finest);
}
