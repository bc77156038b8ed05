/* Answers the questions of Prometheus, of pprof and of a page that shows one process, from the
 * reader's thread. */
#pragma once

#include "reader/dashboard/dashboard.h"
#include "reader/server/question.h"

/* Ends with one that has no path. */
extern const struct resource monitor_resources[];

/* Call before the first event. The dashboard's stream owns it. `questions` brings
 * references to struct question. With `is_live`, answers are about the processes that run. */
struct monitor *monitor_new(struct dashboard *dashboard, GAsyncQueue *questions, bool is_live);

/* Call between batches, and every few milliseconds once the stream has finished. A question waits
 * until `read_until_us` has reached its moment, so that the past never passes for the present. */
void monitor_attend(struct monitor *monitor, int64_t read_until_us);
