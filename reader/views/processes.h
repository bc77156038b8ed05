/* Processes and threads, as every view describes them. */
#pragma once

#include "reader/base/json.h"
#include "reader/symbols/symbols.h"

/* The keys "ppid", "command", "executable", "argv", "origin" and "mode". */
void json_process_start(struct json *json, const struct process *process);

/* The keys "end", "exit_status" and "signal". */
void json_process_end(struct json *json, const struct process *process);

/* As in "exited with status 0". */
void print_process_end(struct output *out, const struct process *process);

/* The command with its arguments, as safe text within `columns`. If they do not all fit, those
 * that tell it from other runs of the same command in the trace are kept. The caller frees it. */
char *process_label(const struct trace *trace, const struct process *process, size_t columns);

/* The function's name as raw text, which the caller frees; or NULL. */
char *thread_start_routine(const struct trace *trace, struct symbols *symbols,
                           const struct thread *thread);

/* As in "4021 worker, running serve", as safe text within `columns`. The caller frees it. */
char *thread_label(const struct trace *trace, struct symbols *symbols, const struct thread *thread,
                   size_t columns);
