#include "reader/views/ring_list.h"

#include "reader/base/containers.h"
#include "reader/base/json.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/model/ring_entry.h"
#include "reader/model/trace.h"
#include "reader/views/figures.h"
#include "reader/views/site_json.h"
#include "reader/views/vitals.h"

#define ROW_FORMAT "%7s  %-8s %10s %10s %9s %12s %9s %5s  %-9s  "
enum { ROW_WIDTH = 90, SHORTEST_COMMAND = 24, MOST_KILLED_SHOWN = 5 };

struct tree {
    const struct ring_entry *root;
    const struct ring_entry *latest; /* the root process's last image */
    GPtrArray *members;
    uint64_t bytes;
    bool running;
};

static void free_tree(void *data)
{
    struct tree *tree = data;
    g_ptr_array_unref(tree->members);
    g_free(tree);
}

static void add_member(struct tree *tree, const struct ring_entry *entry)
{
    g_ptr_array_add(tree->members, (void *)entry);
    tree->bytes += entry->bytes_on_disk;
    tree->running |= entry->end == END_RUNNING;
    if (entry->parent == tree->latest && entry->origin == ORIGIN_EXEC)
        tree->latest = entry;
}

/* Oldest first. Parents come before their children in `entries`. */
static GPtrArray *trees_of(const GPtrArray *entries)
{
    GPtrArray *trees = g_ptr_array_new_with_free_func(free_tree);
    g_autoptr(GHashTable) tree_of_entry = g_hash_table_new(NULL, NULL);
    FOR_EACH_POINTER (struct ring_entry, entry, entries) {
        struct tree *tree = g_hash_table_lookup(tree_of_entry, entry->parent);
        if (!tree) {
            tree = g_new(struct tree, 1);
            *tree = (struct tree){.root = entry, .latest = entry, .members = g_ptr_array_new()};
            g_ptr_array_add(trees, tree);
        }
        add_member(tree, entry);
        g_hash_table_insert(tree_of_entry, entry, tree);
    }
    return trees;
}

static uint64_t age_of(const struct ring_entry *entry, int64_t now_wall_ns)
{
    int64_t start_ns = entry->identity.start_wall_ns;
    return start_ns < now_wall_ns ? (uint64_t)now_wall_ns - (uint64_t)start_ns : 0;
}

/* Only the process that waited for it knows, which is its parent or an ancestor. Else 0. */
static int signal_that_ended(const struct ring_entry *entry)
{
    const struct ring_process_key *process = &entry->identity.process;
    const struct ring_entry *waiter = entry->end == END_UNKNOWN ? entry->parent : NULL;
    for (; waiter; waiter = waiter->parent) {
        const GArray *killed = waiter->killed_children;
        for (guint i = killed ? killed->len : 0; i-- > 0;) {
            const struct ring_killed_child *child =
                &g_array_index(killed, struct ring_killed_child, i);
            if (child->pid == process->pid && child->time_ns >= entry->identity.start_ns &&
                waiter->identity.process.pid_namespace == process->pid_namespace)
                return child->signal;
        }
    }
    return 0;
}

static enum process_end end_of(const struct ring_entry *entry)
{
    return signal_that_ended(entry) ? END_SIGNAL : entry->end;
}

static struct short_text state_of(const struct ring_entry *entry)
{
    struct short_text state;
    enum process_end end = end_of(entry);
    int number = end == END_SIGNAL ? signal_that_ended(entry) : entry->exit_status;
    if ((end == END_EXIT || end == END_SIGNAL) && number >= 0)
        g_snprintf(state.text, sizeof state.text, "%s %d", process_end_name(end), number);
    else
        g_strlcpy(state.text, process_end_name(end), sizeof state.text);
    return state;
}

static struct vitals vitals_of(GHashTable *vitals, const struct ring_entry *entry)
{
    const struct vitals *found = g_hash_table_lookup(vitals, entry);
    return found ? *found : (struct vitals){0};
}

static bool has_own_title(const struct ring_entry *entry, const char *title)
{
    g_autofree char *at_start = g_strjoinv(" ", entry->argv);
    return !g_str_has_prefix(at_start, title);
}

/* With a `tree`, the row stands for all of it, but for the vitals. */
static void print_row(struct output *out, const struct ring_entry *entry, const struct tree *tree,
                      GHashTable *vitals, int64_t now_wall_ns)
{
    const struct ring_entry *latest = tree ? tree->latest : entry;
    g_autofree char *pid = g_strdup_printf("%d", entry->identity.process.pid);
    struct vitals now = vitals_of(vitals, latest);
    g_autofree char *line =
        has_own_title(latest, now.title) ? text_safe(now.title) : text_command_line(entry->argv);
    g_autofree char *command =
        text_cut_end(line, MAX(out->columns, ROW_WIDTH + SHORTEST_COMMAND) - ROW_WIDTH - 2);
    output_printf(out, ROW_FORMAT "%s%s\n", pid, trace_mode_name(latest->mode),
                  count_cell(now.allocations_per_second).text, bytes_cell(now.heap_bytes).text,
                  bytes_cell(now.rss_bytes).text, format_duration(age_of(entry, now_wall_ns)).text,
                  format_bytes(tree ? tree->bytes : entry->bytes_on_disk).text,
                  tree ? format_count(tree->members->len).text : "", state_of(latest).text,
                  tree ? "" : "  ", command);
}

static void print_members(struct output *out, const struct tree *tree, GHashTable *vitals,
                          int64_t now_wall_ns)
{
    unsigned killed_left = 0;
    for (unsigned i = 1; i < tree->members->len; i++) {
        const struct ring_entry *member = g_ptr_array_index(tree->members, i);
        killed_left += member != tree->latest && member->end == END_UNKNOWN;
    }
    for (unsigned i = 1; i < tree->members->len; i++) {
        const struct ring_entry *member = g_ptr_array_index(tree->members, i);
        if (member != tree->latest &&
            (member->end == END_RUNNING ||
             (member->end == END_UNKNOWN && killed_left-- <= MOST_KILLED_SHOWN)))
            print_row(out, member, NULL, vitals, now_wall_ns);
    }
}

void print_ring_list(struct output *out, const GPtrArray *entries, GHashTable *vitals,
                     int64_t now_wall_ns)
{
    g_autoptr(GPtrArray) trees = trees_of(entries);
    output_styled_printf(out, STYLE_STRONG, ROW_FORMAT "COMMAND", "PID", "MODE", "ALLOCS/S", "HEAP",
                         "RSS", "AGE", "DISK", "RINGS", "STATE");
    output_char(out, '\n');
    FOR_EACH_POINTER (const struct tree, tree, trees) {
        print_row(out, tree->root, tree, vitals, now_wall_ns);
        print_members(out, tree, vitals, now_wall_ns);
    }
}

static void json_start(struct json *json, const struct ring_entry *entry, int64_t now_wall_ns)
{
    json_signed(json, "pid", entry->identity.process.pid);
    json_signed(json, "ppid", ring_identity_ppid(&entry->identity));
    json_string(json, "command", path_last_component(entry->argv[0] ? entry->argv[0] : ""));
    json_strings(json, "argv", entry->argv);
    json_unsigned(json, "age_ns", age_of(entry, now_wall_ns));
}

static void json_vitals(struct json *json, struct vitals vitals)
{
    json_figure(json, "allocations_per_second", vitals.allocations_per_second);
    json_figure(json, "bytes_per_second", vitals.bytes_per_second);
    struct figure heap = vitals.heap_bytes;
    json_figure(json, "heap_bytes", heap);
    json_bool(json, "heap_estimated", heap.estimated);
    json_unsigned_or_null(json, "heap_error_bytes", heap.known, heap.error);
    json_figure(json, "rss_bytes", vitals.rss_bytes);
    json_string(json, "title", *vitals.title ? vitals.title : NULL);
}

static void json_member(struct json *json, const struct ring_entry *entry, GHashTable *vitals,
                        int64_t now_wall_ns)
{
    json_open(json, NULL, '{');
    json_start(json, entry, now_wall_ns);
    json_string(json, "mode", trace_mode_name(entry->mode));
    json_string(json, "end", process_end_name(end_of(entry)));
    int signal = signal_that_ended(entry);
    json_unsigned_or_null(json, "signal", signal > 0, (uint64_t)signal);
    json_unsigned(json, "allocations", entry->allocations);
    json_vitals(json, vitals_of(vitals, entry));
    json_unsigned(json, "disk_bytes", entry->bytes_on_disk);
    json_string(json, "path", entry->path);
    json_close(json, '}');
}

void print_ring_list_json(struct output *out, const GPtrArray *entries, GHashTable *vitals,
                          int64_t now_wall_ns)
{
    g_autoptr(GPtrArray) trees = trees_of(entries);
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_open(&json, "traces", '[');
    FOR_EACH_POINTER (const struct tree, tree, trees) {
        json_open(&json, NULL, '{');
        json_start(&json, tree->root, now_wall_ns);
        json_bool(&json, "running", tree->running);
        json_unsigned(&json, "disk_bytes", tree->bytes);
        json_open(&json, "processes", '[');
        for (unsigned j = 0; j < tree->members->len; j++)
            json_member(&json, g_ptr_array_index(tree->members, j), vitals, now_wall_ns);
        json_close(&json, ']');
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    json_end_line(&json);
}
