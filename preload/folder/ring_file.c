#include "preload/folder/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "preload/folder/ring_names.h"
#include "preload/folder/ring_size.h"
#include "preload/state/inheritance.h"
#include "preload/state/settings.h"
#include "preload/system/files.h"
#include "preload/system/warning.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/procfs.h"
#include "ringbuf/system/syscall.h"

enum { NAME_TRIES = 8 };

static char path[PATH_MAX];

static long make_folders(char *folder)
{
    for (char *at = folder + 1; *at; at++) {
        if (*at == '/') {
            *at = '\0';
            SYSCALL(mkdirat, AT_FDCWD, folder, 0700);
            *at = '/';
        }
    }
    long error = SYSCALL(mkdirat, AT_FDCWD, folder, 0700);
    return error == -EEXIST ? 0 : error;
}

/* Returns NULL, or why the folder cannot be used. */
static const char *prepare_folder(void)
{
    if (!settings.folder[0])
        return error_text(-ENAMETOOLONG);

    struct stat status;
    int flags = settings.folder_is_default ? AT_SYMLINK_NOFOLLOW : 0;
    long error = file_status(settings.folder, &status, flags);
    if (error == -ENOENT) {
        /* A recorder removes its folder when it is done, and nobody would read a new one. */
        error = settings.has_recorder ? -ENOENT : make_folders(settings.folder);
        if (!error)
            error = file_status(settings.folder, &status, flags);
    }
    if (error)
        return error_text(error);

    /* Anybody can put something under the default name first. */
    if (S_ISLNK(status.st_mode))
        return "it is a symbolic link";
    if (settings.folder_is_default && status.st_uid != (uid_t)SYSCALL(geteuid))
        return "it belongs to another user";
    return NULL;
}

static int create_with_new_name(struct ring_writer *ring, const struct ring_options *options)
{
    uint64_t pid = (uint64_t)SYSCALL(getpid);
    uint64_t now = ring_clock_ns(CLOCK_REALTIME);
    struct text name = text_in(path, sizeof path);
    text_add(&name, settings.folder);
    text_add(&name, "/");
    char own_name[RING_NAME_SIZE];
    ring_name_write(&(struct ring_name){pid, now}, own_name);
    text_add(&name, own_name);

    int error = name.overflowed ? -ENAMETOOLONG : ring_writer_create(ring, options);
    if (error)
        return error;
    ring->header->identity.id = ring_id_for(pid, now);
    ring->header->mode_lease = inherited_mode_lease();
    return 0;
}

bool ring_file_create(struct ring_writer *ring, bool trusts_madvise, bool may_warn)
{
    const char *problem = prepare_folder();
    const struct ring_options options = {
        .path = path,
        .size = ring_size(),
        .page_size = (uint32_t)getauxval(AT_PAGESZ),
        .clock = settings.clock,
        .has_recorder = settings.has_recorder || inherits_recorder(),
        .trusts_madvise = trusts_madvise,
    };
    if (!problem) {
        int error = -EEXIST;
        for (int tries = 0; error == -EEXIST && tries < NAME_TRIES; tries++)
            error = create_with_new_name(ring, &options);
        problem = error ? error_text(error) : NULL;
    }
    /* Under an inherited filter, the program that set it has a ring, by which the reader tells. */
    if (problem && may_warn && !settings.has_recorder && !syscall_guard)
        warn("not tracing: cannot write to ", settings.folder[0] ? settings.folder : "LIBTRACE_DIR",
             ": ", problem);
    return !problem;
}

void ring_file_remove(void)
{
    SYSCALL(unlinkat, AT_FDCWD, path, 0);
}

static const char *handed_over_path(void)
{
    static char buffer[PATH_MAX];
    char own_name[RING_NAME_SIZE];
    /* Containers that share the folder have the same pids. */
    ring_name_write(&(struct ring_name){(uint64_t)SYSCALL(getpid), procfs_own_pid_namespace()},
                    own_name);
    struct text name = text_in(buffer, sizeof buffer);
    text_add(&name, settings.folder);
    text_add(&name, "/");
    text_add(&name, own_name);
    return buffer;
}

void ring_file_hand_over(void)
{
    SYSCALL(renameat2, AT_FDCWD, path, AT_FDCWD, handed_over_path(), 0);
}

void ring_file_take_back(void)
{
    SYSCALL(renameat2, AT_FDCWD, handed_over_path(), AT_FDCWD, path, 0);
}

void ring_file_remove_handed_over(void)
{
    SYSCALL(unlinkat, AT_FDCWD, handed_over_path(), 0);
}
