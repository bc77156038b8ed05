#include "reader/sources/ring/diagnosis.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/mode.h"

static uint64_t allocations_in(const struct ring_totals *totals)
{
    uint64_t count = 0;
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        count += totals->size_classes[i];
    return count;
}

/* A writer that was killed may have published one event that its row does not have yet. */
static bool calls_agree(const struct lane_reader *lane)
{
    const struct ring_totals *totals = &lane->row->totals;
    uint64_t uncounted = lane->events - lane->row->events;
    return lane->allocations - allocations_in(totals) <= uncounted &&
           lane->frees - totals->frees <= uncounted &&
           (uncounted ? lane->bytes_allocated >= totals->bytes_allocated
                      : lane->bytes_allocated == totals->bytes_allocated);
}

static bool sums_agree(const struct lane_reader *lane, uint32_t version)
{
    return version == 1 || lane->events != lane->row->events ||
           lane->event_sum == lane->row->event_sum;
}

/* A row is a second account of the same events, which also covers those after a lane's last
 * checksum. */
static bool totals_disagree(const struct merger *merger)
{
    const struct ring_header *header = merger->file->view.header;
    bool records_every_call = !(header->modes_used & ~(1U << MODE_FULL | 1U << MODE_EVENTS));
    FOR_EACH_POINTER (const struct lane_reader, lane, merger->lanes.all)
        if (lane->events > lane->row->events + 1 ||
            (lane->saw_every_call && (!sums_agree(lane, merger->file->view.checked.version) ||
                                      (records_every_call && !calls_agree(lane)))))
            return true;
    return false;
}

static bool description_is_intact(const struct ring_view *view)
{
    const struct ring_header *header = &view->checked;
    size_t length;
    return header->checksum == ring_header_checksum(header) &&
           (!header->executable || ring_view_text(view, header->executable, &length)) &&
           (!header->arguments || ring_view_text(view, header->arguments, &length));
}

/* A mode is entered in `modes_used` before it is set. */
static bool modes_agree(const struct ring_header *header)
{
    bool has_one_mode = header->modes_used == 1U << header->start_mode;
    return has_one_mode == (header->mode_word == ring_first_mode_word(header->start_mode)) &&
           header->modes_used & 1U << ring_mode(header);
}

static bool header_is_intact(const struct merger *merger)
{
    const struct ring_header *header = merger->file->view.header;
    uint64_t owners = 0;
    FOR_EACH_POINTER (const struct lane_reader, lane, merger->lanes.all)
        owners += lane->row->owners;
    return !header->checksum || (description_is_intact(&merger->file->view) &&
                                 modes_agree(header) && header->threads_started <= owners &&
                                 (!header->outcome_checksum ||
                                  header->outcome_checksum == ring_outcome_checksum(header)));
}

/* Completes a sentence about the file; NULL if nothing is wrong. */
static const char *find_damage(const struct merger *merger)
{
    const struct translator *translator = merger->translator;
    if (ring_file_has_shrunk(merger->file))
        return "shrank while it was read";
    if (merger->file->view.cut)
        return "is cut short";
    if (merger->damaged || merger->lanes.damaged || merger->lanes.cursor.met_damage ||
        translator->damaged || translator->code.damaged ||
        (!merger->file->live && (!header_is_intact(merger) || totals_disagree(merger))))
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
