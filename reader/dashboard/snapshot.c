#include "reader/dashboard/snapshot.h"

#include "reader/base/text.h"

void snapshot_text(struct snapshot *snapshot, const char *key, const char *raw)
{
    g_autofree char *safe = raw ? text_safe(raw) : NULL;
    json_string(&snapshot->json, key, safe);
}

void snapshot_time(struct snapshot *snapshot, const char *key, uint64_t time_ns)
{
    json_unsigned(&snapshot->json, key, time_ns - MIN(snapshot->stats->times.start_ns, time_ns));
}

void snapshot_figure(struct snapshot *snapshot, const char *key, struct figure figure)
{
    struct json *json = &snapshot->json;
    json_open(json, key, '{');
    json_unsigned_or_null(json, "value", figure.known, figure.value);
    json_bool(json, "estimated", figure.estimated);
    json_unsigned(json, "error", figure.error);
    json_close(json, '}');
}

void snapshot_counts(struct snapshot *snapshot, const char *key, const uint64_t *counts,
                     size_t length)
{
    while (length && !counts[length - 1])
        length--;
    json_open(&snapshot->json, key, '[');
    for (size_t i = 0; i < length; i++)
        json_unsigned(&snapshot->json, NULL, counts[i]);
    json_close(&snapshot->json, ']');
}
