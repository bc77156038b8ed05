#include "preload/loader/mapped_file.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "preload/loader/symbol_table.h"
#include "ringbuf/system/syscall.h"

#define VANISHED_SUFFIX " (deleted)"

enum { LINK_SIZE = sizeof "/proc/self/map_files/-" + 4 * sizeof(uintptr_t) };

static bool is_descriptor_path(const char *name)
{
    return text_after(name, "/dev/fd/") ||
           (text_after(name, "/proc/") && text_contains(name, "/fd/"));
}

bool is_lasting_path(const char *name)
{
    return name[0] == '/' && !is_descriptor_path(name);
}

struct mapped_file mapped_file_of(const struct link_map *module)
{
    struct module_image image = module_image_of(module);
    /* The C library unloads its converters by itself. */
    bool is_converter = text_contains(module->l_name, "/gconv/");
    return (struct mapped_file){
        .is_executable = !module->l_name[0] && getauxval(AT_BASE),
        .can_be_viewed =
            image.build_id_length && !(image.first_segment_flags & PF_W) && !is_converter,
        /* Linkers put the names of dynamic symbols before the code. */
        .first_page_may_have_code =
            image.first_segment_flags & PF_X &&
            (uintptr_t)symbol_table_of(module).strings - image.first_segment.start <
                getauxval(AT_PAGESZ),
        .first_segment = image.first_segment,
    };
}

/* A link in map_files is named by the exact bounds of a mapping. The first segment is one by
 * itself, since the next has another protection. */
static void name_link(struct mapped_file file, char link[static LINK_SIZE])
{
    struct text text = text_in(link, LINK_SIZE);
    if (file.is_executable) {
        text_add(&text, "/proc/self/exe");
        return;
    }
    uintptr_t page_size = getauxval(AT_PAGESZ);
    struct address_range first = file.first_segment;
    text_add(&text, "/proc/self/map_files/");
    text_add_number(&text, first.start & -page_size, 16);
    text_add(&text, "-");
    text_add_number(&text, (first.start + first.size + page_size - 1) & -page_size, 16);
}

static bool read_link(const char *link, struct text *target)
{
    long length = SYSCALL(readlinkat, AT_FDCWD, link, target->bytes, target->capacity - 1);
    target->length = length > 0 ? (size_t)length : 0;
    target->bytes[target->length] = '\0';
    return length > 0;
}

bool mapped_file_is_in_place(struct mapped_file file)
{
    char link[LINK_SIZE], target[2];
    file.is_executable = false;
    name_link(file, link);
    return SYSCALL(readlinkat, AT_FDCWD, link, target, sizeof target) > 0;
}

enum mapped_file_state mapped_file_path(struct mapped_file file, struct text *path)
{
    char link[LINK_SIZE];
    name_link(file, link);
    if (!read_link(link, path))
        return MAPPED_FILE_UNKNOWN;
    size_t suffix_length = sizeof VANISHED_SUFFIX - 1;
    if (path->length <= suffix_length ||
        !text_equals(path->bytes + path->length - suffix_length, VANISHED_SUFFIX))
        return MAPPED_FILE_PRESENT;
    path->length -= suffix_length;
    path->bytes[path->length] = '\0';
    return MAPPED_FILE_VANISHED;
}

/* The descriptor may have been closed since, and its number given to something else. */
static bool have_same_target(const char *link, const char *other, struct text *scratch)
{
    size_t half = scratch->capacity / 2;
    struct text first = text_in(scratch->bytes, half);
    struct text second = text_in(scratch->bytes + half, half);
    return read_link(link, &first) && read_link(other, &second) &&
           text_equals(first.bytes, second.bytes);
}

long mapped_file_open(struct mapped_file file, const char *name, struct text *scratch)
{
    char link[LINK_SIZE];
    name_link(file, link);
    bool is_open = name && is_descriptor_path(name) && have_same_target(link, name, scratch);
    return SYSCALL(openat, AT_FDCWD, is_open ? name : link, O_RDONLY | O_CLOEXEC);
}
