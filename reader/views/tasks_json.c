#include "reader/base/containers.h"
#include "reader/base/json.h"
#include "reader/views/tasks.h"

static void write_link(struct json *json, const char *key, const struct task *task)
{
    json_unsigned_or_null(json, key, task != NULL, task ? task->id : 0);
}

static void write_task(struct json *json, const struct trace *trace, const struct task *task)
{
    json_open(json, NULL, '{');
    json_signed(json, "pid", trace_process(trace, task->process)->pid);
    json_unsigned(json, "id", task->id);
    write_link(json, "parent", task->parent);
    json_string(json, "kind", task->kind == NO_ID ? NULL : trace_name(trace, task->kind)->text);
    json_string(json, "label", task->label);
    json_string(json, "last_label", task->last_label);
    json_string(json, "state", task_state_name(task->state));
    json_string(json, "message", task->failure);
    json_bool(json, "should_resolve", task->should_resolve);
    json_bool(json, "overdue", task_is_overdue(task));
    write_link(json, "waits_on", task->waits_on);
    json_bool(json, "partial", task->partial);
    json_unsigned_or_null(json, "created_ns", task->kind != NO_ID, task->created_ns);
    json_unsigned_or_null(json, "resolved_ns", task->state != TASK_PENDING, task->ended_ns);
    json_unsigned(json, "busy_ns", task->busy_ns);
    json_unsigned_or_null(json, "waiting_ns", !task->partial, task_waiting_ns(task));
    json_unsigned(json, "runs", task->runs);
    json_unsigned(json, "reads", task->reads);
    json_unsigned(json, "signals", task->signals);
    json_unsigned_or_null(json, "allocations", task->counts_every_call, task->allocations);
    json_unsigned_or_null(json, "bytes_allocated", task->counts_every_call, task->bytes_allocated);
    json_close(json, '}');
}

static void write_sleep(struct json *json, const struct trace *trace,
                        const struct sleep_total *sleep)
{
    json_open(json, NULL, '{');
    json_signed(json, "pid", trace_process(trace, sleep->process)->pid);
    json_string(json, "reason", sleep->reason);
    json_unsigned(json, "count", sleep->count);
    json_unsigned(json, "total_ns", sleep->total_ns);
    json_close(json, '}');
}

void print_tasks_json(struct output *out, const struct trace *trace, const struct tasks *tasks)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_open(&json, "tasks", '[');
    FOR_EACH_POINTER (const struct task, task, tasks_all(tasks))
        if (task->shown)
            write_task(&json, trace, task);
    json_close(&json, ']');
    json_open(&json, "sleeps", '[');
    for (unsigned i = 0; i < tasks_sleeps(tasks)->len; i++)
        write_sleep(&json, trace, g_ptr_array_index(tasks_sleeps(tasks), i));
    json_close(&json, ']');
    json_close(&json, '}');
    json_end_line(&json);
}
