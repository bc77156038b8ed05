/* Reads the live samples in a ring's tables, which its writer may be changing. */
#pragma once

#include "ringbuf/read/view.h"

/* `sample` is a whole copy but for its frames, which are given beside it. */
typedef void ring_sample_visitor(void *context, const struct ring_sample *sample,
                                 const uint32_t *frames);

/* A sample that comes or goes meanwhile may be left out. False if the list is damaged. */
bool ring_view_each_sample(const struct ring_view *view, ring_sample_visitor *visit, void *context);
