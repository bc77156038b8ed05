#include "reader/sources/ring/diagnosis.h"

#include "reader/base/units.h"

/* A writer that was killed may have published one event that its row does not have yet. */
static bool row_agrees(const struct lane_reader *lane)
{
    const struct ring_totals *totals = &lane->row->totals;
    if (lane->events == lane->row->events)
        return lane->bytes_allocated == totals->bytes_allocated && lane->frees == totals->frees;
    return lane->bytes_allocated >= totals->bytes_allocated && lane->frees - totals->frees <= 1;
}

/* Blocks have no checksums, but a row's totals are a second account of the same calls. */
static bool totals_disagree(const struct merger *merger)
{
    const struct ring_header *header = merger->file->view.header;
    bool records_every_call = !(header->modes_used & ~(1U << MODE_FULL | 1U << MODE_EVENTS));
    for (guint i = 0; i < merger->lanes.all->len; i++) {
        const struct lane_reader *lane = g_ptr_array_index(merger->lanes.all, i);
        if (lane->events > lane->row->events + 1 ||
            (records_every_call && lane->saw_every_call && !row_agrees(lane)))
            return true;
    }
    return false;
}

/* Completes a sentence about the file; NULL if nothing is wrong. */
static const char *find_damage(const struct merger *merger)
{
    const struct translator *translator = merger->translator;
    if (ring_file_has_shrunk(merger->file))
        return "shrank while it was read";
    if (merger->file->view.cut)
        return "is cut short";
    if (merger->damaged || merger->lanes.damaged || translator->damaged ||
        translator->code.damaged || (!merger->file->live && totals_disagree(merger)))
        return "is damaged";
    return NULL;
}

void check_for_damage(const struct merger *merger, struct process *process)
{
    const char *damage = find_damage(merger);
    if (!damage)
        return;
    struct trace *trace = merger->translator->trace;
    process->damaged = trace->damaged = true;
    trace_note(trace, "%s %s: only its intact part was read", merger->file->path, damage);
}

void explain_loss(const struct merger *merger, struct process *process)
{
    static const char *const causes[RING_LIMIT_COUNT] = {
        [RING_LIMITED_BY_DISK] = "its file system had no more room",
        [RING_LIMITED_BY_FILE_SIZE] = "of the limit on file sizes (ulimit -f)",
        [RING_LIMITED_BY_ADDRESS_SPACE] = "of the limit on address space (ulimit -v)",
        [RING_LIMITED_BY_KERNEL] = "the kernel lacks MADV_POPULATE_WRITE (Linux 5.14)",
        [RING_LIMITED_IN_GROWTH] = "it could not get more disk space or address space",
    };
    const struct ring_header *header = merger->file->view.header;
    struct trace *trace = merger->translator->trace;
    uint32_t limit = header->limit;
    uint64_t size = (uint64_t)ring_extent_blocks(header->extent) * RING_BLOCK_SIZE;
    if (header->abandoned_heartbeat)
        trace_note(trace, "%s (pid %d) stopped waiting for a recorder that was silent for 1 s",
                   process->command, process->pid);
    else if (limit < RING_LIMIT_COUNT && causes[limit] && ring_extent_is_final(header->extent))
        trace_note(trace, "the ring of %s (pid %d) holds only %s, because %s", process->command,
                   process->pid, format_bytes(size).text, causes[limit]);
    else if (merger->laneless_reported && !ring_has_wrapped(header))
        trace_note(trace,
                   "%s (pid %d) made calls where none can be recorded: in nested signal handlers, "
                   "while tracing started, or in a thread that the ring had no room for",
                   process->command, process->pid);
    else
        return;
    process->loss_is_explained = true;
}
