#include "ringbuf/system/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "ringbuf/system/syscall.h"

/* In /proc/PID/stat, counted from 1 as proc(5) does. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FAULTS_OF_CHILDREN = 11,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_STACK_START = 28,
};

enum { SECOND_NS = 1000000000, JIFFY_NS = SECOND_NS / 100 /* USER_HZ */ };

/* The kernel's PROC_PID_INIT_INO. Every process is visible from there. */
#define FIRST_PID_NAMESPACE UINT32_C(0xeffffffc)

static char *put_text(char *at, const char *text)
{
    while ((*at = *text++))
        at++;
    return at;
}

static char *put_pid(char *at, int32_t pid)
{
    int32_t unit = 1;
    while (pid / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        *at++ = (char)('0' + pid / unit % 10);
    return at;
}

/* Skips blanks first. 0 if no number follows. */
static int64_t take_number(const char **at)
{
    while (**at == ' ' || **at == '\t')
        ++*at;
    bool is_negative = **at == '-';
    uint64_t number = 0;
    for (*at += is_negative; **at >= '0' && **at <= '9'; ++*at)
        number = number * 10 + (uint64_t)(**at - '0');
    return (int64_t)(is_negative ? -number : number);
}

static int64_t number_at(const char *at)
{
    return take_number(&at);
}

/* What follows `name` on the line that starts with it, or NULL. */
static const char *line_after(const char *text, const char *name)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        size_t same = 0;
        while (name[same] && line[same] == name[same])
            same++;
        if (!name[same])
            return line + same;
    }
    return NULL;
}

/* The main thread's files are quick to read, however many threads there are. */
static const char *path_of(struct procfs *procfs, int32_t pid, const char *name)
{
    char *at = put_text(procfs->path, "/proc/");
    if (pid == PROCFS_SELF)
        at = put_text(at, "self");
    else
        at = put_pid(put_text(put_pid(at, pid), "/task/"), pid);
    put_text(put_text(at, "/"), name);
    return procfs->path;
}

/* The start of a process's file; empty if it cannot be read. */
static const char *read_file(struct procfs *procfs, int32_t pid, const char *name)
{
    long fd = SYSCALL(openat, AT_FDCWD, path_of(procfs, pid, name), O_RDONLY | O_CLOEXEC);
    long size = fd < 0 ? 0 : SYSCALL(read, fd, procfs->text, sizeof procfs->text - 1);
    if (fd >= 0)
        SYSCALL(close, fd);
    procfs->text[size > 0 ? size : 0] = '\0';
    return procfs->text;
}

/* The number in a link's target, which follows `skipped` characters; 0 if it cannot be read. */
static uint32_t number_in_link(const char *path, size_t skipped)
{
    char target[32] = "";
    SYSCALL(readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    return (uint32_t)number_at(target + skipped);
}

static uint32_t pid_namespace_at(const char *path)
{
    return number_in_link(path, sizeof "pid:[" - 1);
}

uint32_t procfs_own_pid_namespace(void)
{
    return pid_namespace_at("/proc/self/ns/pid");
}

uint32_t procfs_outer_user(void)
{
    /* Each line has the first id inside, the first outside, and their number. */
    char map[48] = "";
    long fd = SYSCALL(openat, AT_FDCWD, "/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        SYSCALL(read, fd, map, sizeof map - 1);
        SYSCALL(close, fd);
    }
    const char *at = map;
    take_number(&at);
    int64_t outside = take_number(&at);
    bool has_one_user = take_number(&at) == 1 && at[0] == '\n' && !at[1];
    return (uint32_t)(has_one_user ? outside : SYSCALL(geteuid));
}

static int64_t offset_of_clock(const char *offsets, const char *clock)
{
    const char *at = line_after(offsets, clock);
    if (!at)
        return 0;
    int64_t seconds = take_number(&at);
    return seconds * SECOND_NS + take_number(&at);
}

void procfs_init(struct procfs *procfs)
{
    procfs->pid_namespace = procfs_own_pid_namespace();
    const char *offsets = read_file(procfs, PROCFS_SELF, "timens_offsets");
    procfs->offsets.monotonic_ns = offset_of_clock(offsets, "monotonic");
    procfs->offsets.boottime_ns = offset_of_clock(offsets, "boottime");
}

/* `name_end` is the parenthesis after the process's name, which may itself hold anything. */
static const char *field_of(const char *name_end, int field)
{
    const char *at = name_end;
    for (int i = FIELD_STATE; at && i <= field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

bool procfs_read(struct procfs *procfs, int32_t pid, struct procfs_process *process)
{
    const char *stat = read_file(procfs, pid, "stat");
    const char *name_end = strrchr(stat, ')');
    *process = (struct procfs_process){0};
    if (!name_end)
        return false;
    char state = *field_of(name_end, FIELD_STATE);
    process->pid = (int32_t)number_at(stat);
    process->parent_pid = (int32_t)number_at(field_of(name_end, FIELD_PARENT));
    /* A main thread that has left its other threads running is a zombie too. */
    process->has_ended =
        (state == 'Z' || state == 'X') && number_at(field_of(name_end, FIELD_THREADS)) <= 1;
    /* The kernel adds the offset of whoever reads the file. */
    process->start_jiffies = (uint64_t)(number_at(field_of(name_end, FIELD_START_TIME)) -
                                        procfs->offsets.boottime_ns / JIFFY_NS);
    process->stack_start = (uint64_t)number_at(field_of(name_end, FIELD_STACK_START));
    process->faults_of_children = (uint64_t)number_at(field_of(name_end, FIELD_FAULTS_OF_CHILDREN));
    return true;
}

bool procfs_started_as(const struct procfs_process *process, const struct ring_header *header)
{
    const struct ring_process_key *key = &header->identity.process;
    if (!key->pid_namespace)
        return header->stack_start && process->stack_start == header->stack_start;
    /* An offset that is no whole number of jiffies may round either way, on each side. */
    return process->start_jiffies - key->start_jiffies + 2 <= 4;
}

/* The line has a pid for each namespace, the innermost last. 0 if it is not within reach. */
static int32_t innermost_pid(struct procfs *procfs, int32_t pid)
{
    const char *at = line_after(read_file(procfs, pid, "status"), "NStgid:");
    int64_t innermost = 0;
    for (int64_t next; at && (next = take_number(&at));)
        innermost = next;
    return (int32_t)innermost;
}

void procfs_read_own_pid_of(struct procfs *procfs, int32_t pid, struct ring_process_key *key)
{
    uint32_t namespace = pid_namespace_at(path_of(procfs, pid, "ns/pid"));
    int32_t own_pid = innermost_pid(procfs, pid);
    if (namespace && own_pid) {
        key->pid = own_pid;
        key->pid_namespace = namespace;
    }
}

/* What the caller may not read of a process does not speak against it. */
static bool is_process(struct procfs *procfs, int32_t pid, const struct ring_header *header)
{
    const struct ring_process_key *key = &header->identity.process;
    struct procfs_process process;
    if (!procfs_read(procfs, pid, &process) || !procfs_started_as(&process, header))
        return false;
    uint32_t namespace = pid_namespace_at(path_of(procfs, pid, "ns/pid"));
    int32_t own_pid = innermost_pid(procfs, pid);
    return (!namespace || !key->pid_namespace || namespace == key->pid_namespace) &&
           (!own_pid || own_pid == key->pid);
}

static bool may_have_its_pid(struct procfs *procfs, int32_t pid, const struct ring_header *header)
{
    struct procfs_process process;
    if (!procfs_read(procfs, pid, &process) || process.has_ended)
        return false;
    int32_t own_pid = innermost_pid(procfs, pid);
    return !own_pid || own_pid == header->identity.process.pid;
}

/* 0 if none matches. */
static int32_t search(struct procfs *procfs, const struct ring_header *header,
                      bool (*matches)(struct procfs *, int32_t, const struct ring_header *))
{
    long fd = SYSCALL(openat, AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    int32_t found = 0;
    long size;
    while (!found &&
           (size = SYSCALL(getdents64, fd, procfs->listing, sizeof procfs->listing)) > 0) {
        for (long at = 0; !found && at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(procfs->listing + at);
            int32_t pid = (int32_t)number_at(entry->d_name);
            found = pid > 0 && matches(procfs, pid, header) ? pid : 0;
            at += entry->d_reclen;
        }
    }
    SYSCALL(close, fd);
    return found;
}

int32_t procfs_find(struct procfs *procfs, const struct ring_header *header)
{
    const struct ring_process_key *key = &header->identity.process;
    if (!procfs->pid_namespace || key->pid <= 0)
        return PROCFS_OUT_OF_SIGHT;
    bool is_neighbour = key->pid_namespace == procfs->pid_namespace;
    if (is_neighbour && number_in_link("/proc/self", 0) == SYSCALL(getpid)) {
        struct procfs_process process;
        bool found = procfs_read(procfs, key->pid, &process) && procfs_started_as(&process, header);
        return found ? key->pid : PROCFS_GONE;
    }
    int32_t pid = search(procfs, header, is_process);
    if (pid)
        return pid;
    /* The caller may not be allowed to see its stack. */
    if (!key->pid_namespace && search(procfs, header, may_have_its_pid))
        return PROCFS_OUT_OF_SIGHT;
    return is_neighbour || procfs->pid_namespace == FIRST_PID_NAMESPACE ? PROCFS_GONE
                                                                        : PROCFS_OUT_OF_SIGHT;
}
