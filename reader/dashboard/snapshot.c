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
