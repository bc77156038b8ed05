#include "reader/recorder/planner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/base/messages.h"
#include "reader/base/threads.h"
#include "reader/patch/plan.h"

struct planner {
    char *folder, *fifo_path;
    int fifo;
    GArray *pools;
    GHashTable *written; /* the paths of the plans */
    GAsyncQueue *notes;
    GThread *thread;
};

/* The pid or the path may be one of another namespace. */
static struct elf_file *open_executable(const struct plan_request *request)
{
    g_autofree char *by_pid = g_strdup_printf("/proc/%d/exe", request->pid);
    const char *const paths[] = {by_pid, request->path};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 && plan_key(&status) == request->key)
            return elf_file_open(paths[i]);
    }
    return NULL;
}

static void answer(struct planner *planner, const struct plan_request *request)
{
    char *path = g_strdup_printf("%s/%" PRIx64 PLAN_SUFFIX, planner->folder, request->key);
    if (!g_hash_table_add(planner->written, path))
        return;
    g_autoptr(GError) error = NULL;
    struct elf_file *executable = open_executable(request);
    g_autoptr(GByteArray) plan = executable
                                     ? plan_make(executable, request->path, planner->pools, &error)
                                     : g_byte_array_new();
    elf_file_close(executable);
    if (error)
        g_async_queue_push(planner->notes,
                           g_strdup_printf("%s: %s", request->path, error->message));
    /* If there can be no answers, programs must not wait for them. */
    if (!g_file_set_contents_full(
            path, (const char *)plan->data, plan->len,
            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, NULL))
        unlink(planner->fifo_path);
}

/* A request without a key ends it. */
static void *serve(void *data)
{
    struct planner *planner = data;
    struct plan_request request;
    while (read_fully(planner->fifo, &request, sizeof request) == sizeof request && request.key) {
        request.path[sizeof request.path - 1] = '\0';
        answer(planner, &request);
    }
    return NULL;
}

struct planner *planner_new(const char *run_folder, GArray *pools)
{
    g_autofree char *path = g_build_filename(run_folder, PLAN_REQUESTS_NAME, NULL);
    int fifo = mkfifo(path, 0600) == 0 ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fifo < 0)
        return NULL;
    struct planner *planner = g_new(struct planner, 1);
    *planner = (struct planner){
        .folder = g_strdup(run_folder),
        .fifo_path = g_steal_pointer(&path),
        .fifo = fifo,
        .pools = pools,
        .written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .notes = g_async_queue_new_full(g_free),
    };
    return planner;
}

void planner_start(struct planner *planner)
{
    if (planner)
        planner->thread = thread_without_signals("planner", serve, planner);
}

void planner_print_notes(struct planner *planner)
{
    for (char *note; planner && (note = g_async_queue_try_pop(planner->notes)); g_free(note))
        print_note("%s", note);
}

void planner_stop(struct planner *planner)
{
    if (!planner)
        return;
    unlink(planner->fifo_path);
    write_fully(planner->fifo, &(struct plan_request){0}, sizeof(struct plan_request));
    g_thread_join(planner->thread);
    close(planner->fifo);
    planner_print_notes(planner);
    g_autoptr(GError) error = NULL;
    if (!pools_check_found(planner->pools, "the symbols of any executable that ran", &error))
        print_note("%s", error->message);

    g_autofree char **paths = (char **)g_hash_table_get_keys_as_array(planner->written, NULL);
    for (char **path = paths; *path; path++)
        unlink(*path);
    g_hash_table_unref(planner->written);
    g_async_queue_unref(planner->notes);
    g_free(planner->fifo_path);
    g_free(planner->folder);
    g_free(planner);
}
