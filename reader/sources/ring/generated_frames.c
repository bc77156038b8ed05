#include "reader/sources/ring/generated_frames.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/inspect/memory.h"
#include "reader/inspect/status.h"
#include "reader/sources/ring/generated_names.h"
#include "reader/sources/ring/perf_map.h"
#include "reader/sources/ring/saved_files.h"

enum { READ_SIZE = 1 << 20, LARGEST_MAP = 1 << 30, NS_PER_SECOND = 1000000000 };

struct unnamed_frame {
    uint32_t id;
    const struct ring_generated_frame *stored;
};

struct generated_frames {
    struct trace *trace;
    struct ring_file *file;
    GHashTable *counts; /* an address -> how many frames it has had */
    GArray *unnamed;    /* struct unnamed_frame */

    struct perf_map *map;
    uint64_t written_ns; /* when the map was, on the wall clock */
    bool is_final;       /* it is the process's own copy */
    int fd;              /* or -1; held, as a container's /tmp goes with the container */
};

struct generated_frames *generated_frames_new(struct trace *trace, struct ring_file *file)
{
    struct generated_frames *frames = g_new(struct generated_frames, 1);
    *frames = (struct generated_frames){
        .trace = trace,
        .file = file,
        .counts = g_hash_table_new(NULL, NULL),
        .unnamed = g_array_new(false, false, sizeof(struct unnamed_frame)),
        .map = perf_map_new(),
        .fd = -1,
    };
    return frames;
}

static bool is_java(const struct generated_frames *frames)
{
    return frames->file->view.header->runtimes & RING_RUNS_JAVA;
}

static const char *runtime_of(const struct generated_frames *frames)
{
    if (is_java(frames))
        return MODULE_OF_JAVA;
    bool is_javascript = frames->file->view.header->runtimes & RING_RUNS_JAVASCRIPT;
    return is_javascript ? MODULE_OF_JAVASCRIPT : MODULE_OF_GENERATED_CODE;
}

static void start_map_over(struct generated_frames *frames)
{
    perf_map_free(frames->map);
    frames->map = perf_map_new();
}

static void take_own_copy(struct generated_frames *frames)
{
    const struct ring_view *view = &frames->file->view;
    struct file_part *parts = saved_file_parts(view, view->header->perf_map);
    size_t size;
    g_autofree char *text = file_parts_join(parts, &size);
    file_parts_free(parts);
    if (!text || size > LARGEST_MAP)
        return;
    start_map_over(frames);
    perf_map_add(frames->map, text, size);
    frames->written_ns = view->header->perf_map_written_ns;
    frames->is_final = true;
}

/* Pids repeat, so a file that is found later must have what the process once saw in its own. */
static bool has_sample(const struct generated_frames *frames, int fd)
{
    const struct ring_view *view = &frames->file->view;
    struct file_part *sample = saved_file_parts(view, view->header->perf_map_sample);
    g_autofree uint8_t *found = sample ? g_malloc(sample->size) : NULL;
    bool has = found && pread(fd, found, sample->size, (off_t)sample->offset) == sample->size &&
               memcmp(found, sample->bytes, sample->size) == 0;
    file_parts_free(sample);
    return has;
}

static uint64_t written_ns_of(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

static int open_map(struct generated_frames *frames)
{
    struct ring_file *file = frames->file;
    int32_t pid = file->live ? ring_file_writer_pid(file) : -1;
    g_autofree char *root = pid > 0 ? proc_path_inside(pid, "") : g_strdup("");
    g_autofree char *path =
        g_strdup_printf("%s/tmp/perf-%d.map", root, file->view.checked.identity.process.pid);
    /* Merely opening a device can have effects. */
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    bool is_new =
        pid > 0 && ring_is_own_perf_map(&file->view.checked, (int64_t)written_ns_of(&status));
    if (fd < 0 || is_new || has_sample(frames, fd))
        return fd;
    close(fd);
    return -1;
}

static void read_further(struct generated_frames *frames)
{
    struct stat status;
    if (frames->fd < 0)
        frames->fd = open_map(frames);
    if (frames->fd < 0 || fstat(frames->fd, &status) != 0)
        return;
    if (is_java(frames) && written_ns_of(&status) != frames->written_ns)
        start_map_over(frames);
    frames->written_ns = written_ns_of(&status);

    g_autofree char *text = NULL;
    for (uint64_t at;
         (at = perf_map_length(frames->map)) < (uint64_t)MIN(status.st_size, LARGEST_MAP);) {
        text = text ? text : g_malloc(READ_SIZE);
        ssize_t size = pread(frames->fd, text, READ_SIZE, (off_t)at);
        perf_map_add(frames->map, text, size > 0 ? (size_t)size : 0);
        if (perf_map_length(frames->map) == at)
            break;
    }
}

static void update_map(struct generated_frames *frames)
{
    if (!frames->is_final)
        take_own_copy(frames);
    if (!frames->is_final)
        read_further(frames);
}

static bool has_stayed_in_place(struct generated_frames *frames,
                                const struct ring_generated_frame *stored)
{
    int32_t pid = frames->file->live ? ring_file_writer_pid(frames->file) : -1;
    struct process_memory *memory =
        stored->fate == RING_CODE_NOT_CHECKED && pid > 0 ? process_memory_open(pid, NULL) : NULL;
    if (!memory)
        return stored->fate == RING_CODE_INTACT;
    uint8_t code[RING_CODE_SAMPLE_SIZE];
    size_t size = process_memory_read(memory, stored->frame.address, code, sizeof code);
    process_memory_close(memory);
    return size == sizeof code && ring_code_is_same(stored->code, code);
}

static bool try_naming(struct generated_frames *frames, const struct unnamed_frame *frame)
{
    const struct ring_generated_frame *stored = frame->stored;
    /* A call may be the last instruction of its function. */
    const char *name = perf_map_find(frames->map, stored->frame.address - 1,
                                     is_java(frames) ? 0 : stored->map_size);
    if (!name || (is_java(frames) &&
                  (stored->wall_ns > frames->written_ns || !has_stayed_in_place(frames, stored))))
        return false;
    struct location location = generated_location(frames->trace, runtime_of(frames), name);
    trace_name_frame(frames->trace, frame->id, location, location.line);
    return true;
}

uint32_t generated_frames_add(struct generated_frames *frames,
                              const struct ring_generated_frame *stored)
{
    /* A trace tells frames apart by their module and address. So each process has a module of its
     * own, and a further one for each time that an address is met anew. */
    void *address = GSIZE_TO_POINTER(stored->frame.address);
    gsize earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(frames->counts, address));
    g_hash_table_insert(frames->counts, address, GSIZE_TO_POINTER(earlier + 1));
    const struct module module = {
        .path = runtime_of(frames),
        .file_size = earlier,
        .file_mtime_ns = frames->file->view.checked.identity.id,
    };
    struct unnamed_frame frame = {
        .id =
            trace_intern_frame(frames->trace, FRAME_GENERATED,
                               trace_intern_module(frames->trace, &module), stored->frame.address),
        .stored = stored,
    };
    update_map(frames);
    if (!try_naming(frames, &frame))
        g_array_append_val(frames->unnamed, frame);
    return frame.id;
}

void generated_frames_free(struct generated_frames *frames)
{
    if (!frames)
        return;
    if (frames->unnamed->len)
        update_map(frames);
    for (guint i = 0; i < frames->unnamed->len; i++)
        try_naming(frames, &g_array_index(frames->unnamed, struct unnamed_frame, i));
    if (frames->fd >= 0)
        close(frames->fd);
    perf_map_free(frames->map);
    g_array_unref(frames->unnamed);
    g_hash_table_unref(frames->counts);
    g_free(frames);
}
