/* The list of processes. */
#include "reader/dashboard/snapshot.h"
#include "reader/views/processes.h"

enum { MOST_ROWS = 500, LONGEST_TITLE = 120 };

static void write_end(struct json *json, const struct process *process)
{
    struct output *words = output_new_in_memory();
    print_process_end(words, process);
    g_autofree char *text = output_take_text(words);
    output_free(words);
    json_string(json, "fate", text);
    json_bool(json, "running", process->end == END_RUNNING);
    json_bool(json, "failed", process_ended_abnormally(process));
    json_unsigned(json, "killed", process_killed_count(process) + (process->end == END_UNKNOWN));
}

static void write_process(struct snapshot *snapshot, const struct process_stats *entry)
{
    struct json *json = &snapshot->json;
    const struct process *process = entry->process;
    const struct stats *stats = snapshot->whole;
    g_autofree char *title = process_label(stats->trace, process, LONGEST_TITLE);
    json_open(json, NULL, '{');
    json_string(json, "key", dashboard_process_key(process).text);
    json_bool(json, "hasPage",
              process_histories_find(snapshot->dashboard->processes, process->id) != NULL);
    json_string(json, "title", title);
    json_unsigned(json, "summed", process->summed);
    json_signed(json, "pid", process->pid);
    json_signed(json, "ppid", process->ppid);
    snapshot_time(snapshot, "start", process->start_ns);
    snapshot_time(snapshot, "end",
                  process->end == END_RUNNING ? stats->times.to_ns
                                              : MAX(process->end_ns, process->start_ns));
    write_end(json, process);
    snapshot_figure(snapshot, "peak", entry->figures.peak_bytes);
    snapshot_figure(snapshot, "live", entry->figures.live_bytes);
    snapshot_figure(snapshot, "peakRss", entry->figures.peak_rss_bytes);
    snapshot_figure(snapshot, "allocations", entry->figures.allocations);
    json_close(json, '}');
}

static unsigned rank_of(const struct snapshot *snapshot, const struct process *process)
{
    if (process_is_sum(process) ||
        process_histories_find(snapshot->dashboard->processes, process->id))
        return 0;
    if (process->end == END_RUNNING)
        return 1;
    return process_ended_abnormally(process) ? 2 : 3;
}

/* The statistics have the most memory first, which decides within each rank. */
void snapshot_processes(struct snapshot *snapshot)
{
    enum { RANKS = 4 };
    const GArray *all = snapshot->whole->processes;
    unsigned rows = 0;
    json_open(&snapshot->json, "processes", '[');
    for (unsigned rank = 0; rank < RANKS; rank++) {
        for (unsigned i = 0; i < all->len && rows < MOST_ROWS; i++) {
            const struct process_stats *entry = &g_array_index(all, struct process_stats, i);
            if (rank_of(snapshot, entry->process) != rank)
                continue;
            write_process(snapshot, entry);
            rows++;
        }
    }
    json_close(&snapshot->json, ']');
    json_unsigned(&snapshot->json, "unlistedProcesses", all->len - rows);
}
