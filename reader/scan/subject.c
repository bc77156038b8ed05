#include "reader/scan/subject.h"

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/inspect/status.h"
#include "reader/scan/loaded_modules.h"

pid_t subject_find_pid(struct ring_reader *reader, GError **error)
{
    pid_t pid = ring_file_writer_pid(reader->file);
    if (!reader->file->view.header->guide)
        fail(error, "it runs with an older libtrace.so");
    else if (pid <= 0)
        fail(error, "it has ended, or is in a pid namespace that /proc does not show");
    else
        return pid;
    return -1;
}

bool subject_read(const struct subject *subject, uint64_t address, void *bytes, size_t size)
{
    return process_memory_read(subject->memory, address, bytes, size) == size;
}

uint64_t subject_word(const struct subject *subject, uint64_t address)
{
    uint64_t word;
    return subject_read(subject, address, &word, sizeof word) ? word : 0;
}

static GArray *read_created_threads(const struct subject *subject)
{
    GArray *threads = g_array_new(false, false, sizeof(struct guide_thread));
    uint64_t lists[GUIDE_THREAD_LISTS];
    if (!subject_read(subject, (uintptr_t)subject->guide.thread_lists, lists, sizeof lists))
        return threads;
    for (size_t i = 0; i < GUIDE_THREAD_LISTS; i++) {
        struct guide_thread thread;
        for (uint64_t at = lists[i];
             at && threads->len < LONGEST_LIST && subject_read(subject, at, &thread, sizeof thread);
             at = (uintptr_t)thread.next)
            g_array_append_val(threads, thread);
    }
    array_sort_ascending(threads, offsetof(struct guide_thread, handle));
    return threads;
}

bool subject_check_alive(const struct subject *subject, GError **error)
{
    const struct ring_view *view = &subject->reader->file->view;
    return subject_word(subject, view->header->guide + offsetof(struct guide, ring_id)) ==
               view->checked.identity.id ||
           fail(error, "it ended, or executed another program, before it was read");
}

bool subject_open(struct subject *subject, struct ring_reader *reader, GError **error)
{
    *subject = (struct subject){.reader = reader, .pid = subject_find_pid(reader, error)};
    if (subject->pid < 0 || !(subject->memory = process_memory_open(subject->pid, error)) ||
        !(subject->map = memory_map_read(subject->pid, error)))
        return false;
    subject_read(subject, reader->file->view.header->guide, &subject->guide, sizeof subject->guide);
    subject->created_threads = read_created_threads(subject);
    subject->modules = loaded_modules_read(subject->memory, subject->map);
    return subject_check_alive(subject, error);
}

void subject_close(struct subject *subject)
{
    g_clear_pointer(&subject->modules, g_array_unref);
    g_clear_pointer(&subject->created_threads, g_array_unref);
    g_clear_pointer(&subject->map, g_array_unref);
    g_clear_pointer(&subject->memory, process_memory_close);
}

static bool runs_python(const struct subject *subject)
{
    FOR_EACH (const struct map_entry, entry, subject->map) {
        const char *name = path_last_component(entry->name);
        if (g_str_has_prefix(name, "python3") || g_str_has_prefix(name, "libpython3"))
            return true;
    }
    return false;
}

bool subject_has_pymalloc(const struct subject *subject)
{
    if (!runs_python(subject))
        return false;
    size_t size = 0;
    g_autofree char *variables = proc_read(proc_live_thread(subject->pid), "environ", &size, NULL);
    for (size_t at = 0; variables && at < size; at += strlen(variables + at) + 1)
        if (g_str_has_prefix(variables + at, "PYTHONMALLOC=malloc"))
            return false;
    return true;
}
