/* The tasks that pass the filters, after tasks_finish(). */
#pragma once

#include "reader/analyses/tasks.h"
#include "reader/base/output.h"

/* Each list has at most `top` rows, unless that is 0. */
void print_tasks_text(struct output *out, const struct trace *trace, const struct tasks *tasks,
                      uint64_t top);
void print_tasks_json(struct output *out, const struct trace *trace, const struct tasks *tasks);
