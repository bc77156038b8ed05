#include "reader/inspect/status.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "reader/base/text.h"

char *proc_read(pid_t id, const char *name, size_t *size, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", id, name);
    char *contents;
    return g_file_get_contents(path, &contents, size, error) ? contents : NULL;
}

int proc_open(pid_t id, const char *name, int flags)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", id, name);
    return open(path, flags | O_CLOEXEC);
}

char *proc_status_field(pid_t id, const char *name)
{
    g_autofree char *text = proc_read(id, "status", NULL, NULL);
    g_autofree char *lines = g_strconcat("\n", text, NULL);
    g_autofree char *label = g_strdup_printf("\n%s:\t", name);
    const char *value = strstr(lines, label);
    if (!value)
        return NULL;
    value += strlen(label);
    return g_strndup(value, strcspn(value, "\n"));
}

long proc_status_number(pid_t id, const char *name)
{
    g_autofree char *value = proc_status_field(id, name);
    return value ? strtol(value, NULL, 10) : -1;
}

char *proc_safe_name(pid_t id)
{
    g_autofree char *name = proc_status_field(id, "Name");
    return text_safe(name ? name : "?");
}

bool proc_thread_has_ended(pid_t tid)
{
    g_autofree char *state = proc_status_field(tid, "State");
    return !state || *state == 'Z' || *state == 'X';
}

static GArray *ids_in(const char *path)
{
    GArray *ids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t id = (pid_t)strtol(name, NULL, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    return ids;
}

GArray *proc_thread_ids(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return ids_in(path);
}

GArray *proc_process_ids(void)
{
    return ids_in("/proc");
}

pid_t proc_live_thread(pid_t pid)
{
    if (!proc_thread_has_ended(pid))
        return pid;
    g_autoptr(GArray) ids = proc_thread_ids(pid);
    for (guint i = 0; i < ids->len; i++)
        if (!proc_thread_has_ended(g_array_index(ids, pid_t, i)))
            return g_array_index(ids, pid_t, i);
    return pid;
}

static uint64_t resident_pages(pid_t tid)
{
    g_autofree char *sizes = proc_read(tid, "statm", NULL, NULL);
    const char *resident = sizes ? strchr(sizes, ' ') : NULL;
    return resident ? g_ascii_strtoull(resident, NULL, 10) : 0;
}

/* This is asked often, so another thread is looked for only if the first shows nothing. */
uint64_t proc_resident_bytes(pid_t pid)
{
    uint64_t pages = resident_pages(pid);
    return (pages ? pages : resident_pages(proc_live_thread(pid))) * (uint64_t)getpagesize();
}

char *proc_path_inside(pid_t pid, const char *path)
{
    return g_strdup_printf("/proc/%d/root%s", proc_live_thread(pid), path);
}

GArray *proc_child_ids(pid_t pid)
{
    GArray *ids = proc_process_ids();
    for (guint i = ids->len; i-- > 0;) {
        pid_t id = g_array_index(ids, pid_t, i);
        if (proc_status_number(id, "PPid") != pid || id == getpid() ||
            proc_thread_has_ended(proc_live_thread(id)))
            g_array_remove_index(ids, i);
    }
    return ids;
}
