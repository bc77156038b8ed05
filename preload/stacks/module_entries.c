#include "preload/stacks/module_entries.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "preload/loader/image.h"
#include "preload/loader/lookup.h"
#include "preload/stacks/shared_entries.h"
#include "preload/state/process.h"
#include "preload/state/program.h"
#include "preload/system/files.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/stored_stack.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

enum { NS_PER_SECOND = 1000000000 };

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* Of the file at `path`, or for "" of the one that `fd` is open on. */
static __attribute__((noinline)) void note_size_and_time(struct ring_module *module, long fd,
                                                         const char *path)
{
    struct stat status = {0};
    if (SYSCALL(newfstatat, fd, path, &status, AT_EMPTY_PATH) != 0)
        return;
    module->file_size = (uint64_t)status.st_size;
    module->file_mtime_ns = nanoseconds_of(status.st_mtim);
}

/* Sets `path` to one that holds in the reader too, and notes the size and time of a file that has
 * no build id. Returns whether the file has vanished. */
static bool find_file(struct ring_module *module, const struct link_map *map, bool ask_kernel,
                      struct text *path)
{
    const char *name = map->l_name[0] ? map->l_name : program_executable();
    bool is_lasting = is_lasting_path(name);
    enum mapped_file_state state = ask_kernel || !is_lasting || !module->build_id_length
                                       ? mapped_file_path(mapped_file_of(map), path)
                                       : MAPPED_FILE_UNKNOWN;
    /* The name may lead to another release by now. */
    if (state != MAPPED_FILE_VANISHED && !module->build_id_length)
        note_size_and_time(module, AT_FDCWD, state == MAPPED_FILE_PRESENT ? path->bytes : name);
    /* The kernel's path has no symbolic links, and users know a library by the name of one. */
    if (is_lasting || state == MAPPED_FILE_UNKNOWN)
        text_set_absolute_path(path, name);
    return state == MAPPED_FILE_VANISHED;
}

/* Such a file was made for the run, as by a compiler at run time, and seldom outlasts it. */
static __attribute__((noinline)) bool is_younger_than_program(const char *path)
{
    struct stat status = {0};
    return SYSCALL(newfstatat, AT_FDCWD, path, &status, 0) == 0 &&
           nanoseconds_of(status.st_ctim) >= program_start_in_file_time();
}

/* 0 for a file that is too large to be made twice in one tick of the clock that dates files. */
static uint32_t hash_of_small_file(long fd, uint64_t size, struct text *scratch)
{
    enum { LARGEST_SIZE = 1 << 20 };
    uint64_t hash = 0;
    for (uint64_t at = 0; size <= LARGEST_SIZE && at < size; at += scratch->capacity) {
        long count = SYSCALL(pread64, fd, scratch->bytes, scratch->capacity, at);
        for (long i = 0; i < count; i++)
            hash = ring_mix(hash, (uint8_t)scratch->bytes[i]);
    }
    return (uint32_t)hash;
}

struct vanished_file {
    uint32_t content; /* if it has no build id */
    bool cannot_be_opened;
};

/* Returns a descriptor for the module's file if that has vanished or is likely to, else a negative
 * number. */
static long describe_file(struct ring_module *module, const struct link_map *map,
                          bool may_have_vanished, struct text *path, struct vanished_file *gone)
{
    if (module->start == getauxval(AT_SYSINFO_EHDR)) {
        text_add(path, map->l_name);
        module->path = shared_text(path);
        return -1;
    }
    bool vanished = find_file(module, map, may_have_vanished, path);
    module->path = shared_text(path);

    if (!vanished && may_have_vanished && map->l_name[0] && is_younger_than_program(path->bytes))
        return SYSCALL(openat, AT_FDCWD, path->bytes, O_RDONLY | O_CLOEXEC);
    long fd = vanished ? mapped_file_open(mapped_file_of(map), map->l_name, path) : -1;
    gone->cannot_be_opened = vanished && fd < 0;
    if (fd >= 0 && !module->build_id_length) {
        note_size_and_time(module, fd, "");
        gone->content = hash_of_small_file(fd, module->file_size, path);
    }
    return fd;
}

static struct ring_saved_module *module_at_entry(ring_ref entry)
{
    return ring_table_at(&process->ring, entry);
}

static bool has_size_and_time(long fd, const struct ring_module *wanted)
{
    struct ring_module found = {0};
    note_size_and_time(&found, fd, "");
    return found.file_size && found.file_size == wanted->file_size &&
           found.file_mtime_ns == wanted->file_mtime_ns;
}

/* The file may be another by now, or be written meanwhile. A build id is for the reader to check.
 */
static __attribute__((noinline)) ring_ref save_if_unchanged(struct ring_module module, long fd,
                                                            ring_ref (*save)(long fd))
{
    if (module.build_id_length)
        note_size_and_time(&module, fd, "");
    ring_ref parts = has_size_and_time(fd, &module) ? save(fd) : 0;
    return parts && has_size_and_time(fd, &module) ? parts : 0;
}

static void save_and_close(ring_ref entry, const struct ring_module *module, long fd)
{
    if (fd < 0)
        return;
    struct ring_saved_module *saved = entry ? module_at_entry(entry) : NULL;
    if (saved && !saved->parts)
        saved->parts = save_if_unchanged(*module, fd, save_module_names);
    SYSCALL(close, fd);
}

static __attribute__((noinline)) void save_through_view(struct ring_saved_module *saved,
                                                        struct mapped_file file, uint64_t closes)
{
    struct file_view view = file_view_open(file, closes);
    ring_ref parts = save_viewed_module_names(&view);
    if (parts)
        saved->parts = parts;
    file_view_close(&view);
}

ring_ref module_entry(const struct link_map *map, bool may_have_vanished, bool *is_new)
{
    struct module_image image = module_image_of(map);
    if (!image.range.size)
        return 0;
    struct ring_module module = {
        .bias = map->l_addr,
        .start = image.range.start,
        .end = image.range.start + image.range.size,
        .flags = RING_MODULE_CAN_BE_SAVED | (map == own_module() ? RING_MODULE_IS_TRACER : 0),
    };
    if (image.build_id_length && image.build_id_length <= RING_MAX_BUILD_ID) {
        module.build_id_length = (uint16_t)image.build_id_length;
        memcpy(module.build_id, image.build_id, image.build_id_length);
    }

    struct text path = borrow_text();
    struct vanished_file gone = {0};
    long fd = path.bytes ? describe_file(&module, map, may_have_vanished, &path, &gone) : -1;
    give_back_text(&path);
    /* Files without names may agree in all else, and no reader need find these by their times. */
    module.file_mtime_ns ^= gone.content;
    module.checksum = ring_entry_checksum(&module, sizeof module);
    ring_ref entry = shared_entry(&module, sizeof module,
                                  sizeof(struct ring_saved_module) - sizeof module, is_new);
    module.file_mtime_ns ^= gone.content;
    save_and_close(entry, &module, fd);
    if (entry && gone.cannot_be_opened && !module_at_entry(entry)->parts)
        save_through_view(module_at_entry(entry), mapped_file_of(map), file_views_closes());
    return entry;
}

static bool is_stored_as(ring_ref entry, const struct text *text)
{
    const struct ring_text *stored = entry ? ring_table_at(&process->ring, entry) : NULL;
    if (!stored || stored->length != text->length)
        return false;
    size_t same = 0;
    while (same < text->length && stored->bytes[same] == text->bytes[same])
        same++;
    return same == text->length;
}

/* Asks the kernel where the file is, and notes that if it is news. */
static enum mapped_file_state locate(ring_ref entry, struct mapped_file file, struct text *path)
{
    struct ring_saved_module *saved = module_at_entry(entry);
    enum mapped_file_state state =
        path->bytes && !saved->parts ? mapped_file_path(file, path) : MAPPED_FILE_UNKNOWN;
    ring_ref seen_at = saved->seen_at;
    if (state == MAPPED_FILE_PRESENT && !is_stored_as(seen_at ? seen_at : saved->module.path, path))
        saved->seen_at = shared_text(path);
    return state;
}

void module_entry_locate(ring_ref entry, struct mapped_file file)
{
    struct text path = borrow_text();
    locate(entry, file, &path);
    give_back_text(&path);
}

static void save_symbols(struct ring_saved_module *saved, const char *path)
{
    long fd = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    saved->symbols = save_if_unchanged(saved->module, fd, save_symbols_at_once);
    SYSCALL(close, fd);
}

/* Whether its symbols are yet to be saved, in case of a deploy. If so, `path` is set. */
static bool lacks_symbols(const struct ring_saved_module *saved, struct text *path)
{
    if (saved->parts || saved->symbols || !saved->module.path ||
        saved->module.flags & RING_MODULE_IS_TRACER)
        return false;
    const struct ring_text *stored = ring_table_at(&process->ring, saved->module.path);
    if (!path->bytes || stored->length >= path->capacity)
        return false;
    memcpy(path->bytes, stored->bytes, stored->length);
    path->bytes[stored->length] = '\0';
    return path->bytes[0] == '/' && !ring_path_is_installed(path->bytes);
}

void module_entry_save_ahead(ring_ref entry, bool loader_has_just_closed_it)
{
    struct ring_saved_module *saved = module_at_entry(entry);
    struct text path = borrow_text();
    if (lacks_symbols(saved, &path) && (loader_has_just_closed_it || !file_may_be_open(path.bytes)))
        save_symbols(saved, path.bytes);
    give_back_text(&path);
}

bool module_entry_save_next_step(ring_ref entry, struct mapped_file file, uint64_t closes,
                                 struct saving_in_steps *saving)
{
    struct ring_saved_module *saved = module_at_entry(entry);
    struct text path = borrow_text();
    saving->is_over = !lacks_symbols(saved, &path);
    give_back_text(&path);
    if (saving->is_over)
        return false;
    struct file_view view = file_view_open(file, closes);
    if (view.start)
        saved->symbols = save_symbols_in_steps(&view, saving);
    else
        saving->is_over = file_views_saw_no_close(closes);
    file_view_close(&view);
    return true;
}

void module_entry_save_unless_open(ring_ref entry, struct mapped_file file)
{
    struct text path = borrow_text();
    if (locate(entry, file, &path) == MAPPED_FILE_PRESENT && !ring_path_is_installed(path.bytes) &&
        !file_may_be_open(path.bytes))
        save_and_close(entry, &module_at_entry(entry)->module,
                       SYSCALL(openat, AT_FDCWD, path.bytes, O_RDONLY | O_CLOEXEC));
    give_back_text(&path);
}

bool module_entry_save_if_vanished(ring_ref entry, struct mapped_file file, const char *name,
                                   uint64_t closes)
{
    struct ring_saved_module *saved = module_at_entry(entry);
    struct text path = borrow_text();
    bool has_vanished = locate(entry, file, &path) == MAPPED_FILE_VANISHED;
    long fd = has_vanished ? mapped_file_open(file, name, &path) : -1;
    give_back_text(&path);
    if (fd >= 0)
        save_and_close(entry, &saved->module, fd);
    else if (has_vanished)
        save_through_view(saved, file, closes);
    return has_vanished;
}
