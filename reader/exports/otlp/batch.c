#include "reader/exports/otlp/batch.h"

#include <inttypes.h>

#include "config.h"

enum { MOST_ITEMS = 2048, MOST_BYTES = 1 << 20 };

/* Both signals number these fields alike. */
enum { REQUEST_RESOURCES = 1 };
enum { RESOURCES_RESOURCE = 1, RESOURCES_SCOPES = 2 };
enum { RESOURCE_ATTRIBUTE = 1 };
enum { SCOPES_SCOPE = 1 };
enum { SCOPE_NAME = 1, SCOPE_VERSION = 2 };

static const struct {
    const char *resources, *scopes, *items;
} keys[] = {
    [OTLP_TRACES] = {"resourceSpans", "scopeSpans", "spans"},
    [OTLP_METRICS] = {"resourceMetrics", "scopeMetrics", "metrics"},
};

/* No two values give the same result. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 29) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

uint64_t otlp_derived_id(const struct trace *trace, const struct process *process, uint64_t number)
{
    uint64_t start = scramble((uint64_t)trace_wall_ns(trace, process->start_ns));
    uint64_t id = scramble(scramble(start + (uint64_t)process->pid) + number);
    return id ? id : 1;
}

static void put_default(struct otlp_batch *batch, const char *name, const char *value)
{
    if (value && *value && !g_hash_table_contains(batch->attributes, name))
        otlp_string_attribute(&batch->message, RESOURCE_ATTRIBUTE, name, value);
}

static void put_users_attribute(void *name, void *value, void *message)
{
    otlp_string_attribute(message, RESOURCE_ATTRIBUTE, name, value);
}

static void put_resource(struct otlp_batch *batch, const struct process *process)
{
    struct otlp_message *message = &batch->message;
    g_autofree char *instance =
        g_strdup_printf("%016" PRIx64, otlp_derived_id(batch->trace, process, 0));
    otlp_open(message, RESOURCES_RESOURCE, "resource");
    otlp_open_list(message, "attributes");
    put_default(batch, "service.name", *process->command ? process->command : "unknown_service");
    put_default(batch, "service.instance.id", instance);
    put_default(batch, "host.name", batch->host);
    put_default(batch, "process.command", process->command);
    put_default(batch, "process.executable.path", process->executable);
    if (!g_hash_table_contains(batch->attributes, "process.pid"))
        otlp_int_attribute(message, RESOURCE_ATTRIBUTE, "process.pid", process->pid);
    g_hash_table_foreach(batch->attributes, put_users_attribute, message);
    otlp_close_list(message);
    otlp_close(message);
}

static void leave_process(struct otlp_message *message)
{
    otlp_close_list(message);
    otlp_close(message);
    otlp_close_list(message);
    otlp_close(message);
}

void otlp_batch_enter(struct otlp_batch *batch, const struct process *process)
{
    struct otlp_message *message = &batch->message;
    if (batch->process == process)
        return;
    if (batch->process)
        leave_process(message);
    else
        otlp_open_list(message, keys[batch->signal].resources);
    batch->process = process;

    otlp_open(message, REQUEST_RESOURCES, NULL);
    put_resource(batch, process);
    otlp_open_list(message, keys[batch->signal].scopes);
    otlp_open(message, RESOURCES_SCOPES, NULL);
    otlp_open(message, SCOPES_SCOPE, "scope");
    otlp_string(message, SCOPE_NAME, "name", PACKAGE_NAME);
    otlp_string(message, SCOPE_VERSION, "version", PACKAGE_VERSION);
    otlp_close(message);
    otlp_open_list(message, keys[batch->signal].items);
}

bool otlp_batch_is_full(const struct otlp_batch *batch)
{
    return batch->items >= MOST_ITEMS || otlp_message_size(&batch->message) >= MOST_BYTES;
}

GBytes *otlp_batch_take(struct otlp_batch *batch)
{
    leave_process(&batch->message);
    otlp_close_list(&batch->message);
    batch->process = NULL;
    batch->items = 0;
    return otlp_message_take(&batch->message);
}
