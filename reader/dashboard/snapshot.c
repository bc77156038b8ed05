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

static void write_signed_amount(struct json *json, struct amount amount)
{
    json_signed(json, NULL, (int64_t)amount.bytes);
    json_signed(json, NULL, (int64_t)amount.blocks);
}

void snapshot_activity(struct snapshot *snapshot, const struct activity *activity)
{
    struct json *json = &snapshot->json;
    json_open(json, "cells", '[');
    for (uint32_t i = 0; i < activity->count; i++) {
        json_unsigned(json, NULL, activity->cells[i].slice);
        write_signed_amount(json, activity->cells[i].allocated);
        write_signed_amount(json, activity->cells[i].alive);
        write_signed_amount(json, activity->cells[i].change);
    }
    json_close(json, ']');
}
