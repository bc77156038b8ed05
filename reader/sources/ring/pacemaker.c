#include "reader/sources/ring/pacemaker.h"

#include "reader/base/containers.h"
#include "reader/sources/ring/ring_reader.h"
#include "ringbuf/system/clock.h"

enum { HEARTBEAT_INTERVAL_NS = 10000000 };

void pacemaker_beat(struct pacemaker *pacemaker)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (now - pacemaker->last_beat_ns < HEARTBEAT_INTERVAL_NS)
        return;
    pacemaker->last_beat_ns = now;
    FOR_EACH_POINTER (const struct ring_reader, reader, pacemaker->readers)
        if (reader->file->live)
            ring_file_beat(reader->file);
}

static void beat_unopened(const struct ring_entry *entry)
{
    struct ring_file *file =
        entry->end == END_RUNNING ? ring_file_open(entry->path, true, NULL, NULL) : NULL;
    if (file)
        ring_file_beat(file);
    ring_file_close(file);
}

void pacemaker_beat_everywhere(void *pacemaker)
{
    struct ring_intake *intake = ((struct pacemaker *)pacemaker)->intake;
    pacemaker_beat(pacemaker);
    if (intake->folder)
        catalog_add_folder(intake->catalog, intake->folder, NULL);
    for (const GList *link = intake->unopened.head; link; link = link->next)
        beat_unopened(link->data);
    const GPtrArray *entries = catalog_entries(intake->catalog);
    for (guint i = intake->entries_seen; i < entries->len; i++)
        beat_unopened(g_ptr_array_index(entries, i));
}

void pacemaker_stop(const struct pacemaker *pacemaker)
{
    FOR_EACH_POINTER (const struct ring_reader, reader, pacemaker->readers)
        reader->file->view.header->recorder_heartbeat = 0;
}
