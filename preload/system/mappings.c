#include "preload/system/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "ringbuf/system/syscall.h"

/* Takes /proc/self/maps a character at a time. A line starts with "START-END ", in hexadecimal. */
struct maps_parser {
    uintptr_t bounds[2];
    unsigned field;
};

/* Returns whether the bounds have just become complete. */
static bool parse(struct maps_parser *parser, char character)
{
    if (character == '\n')
        *parser = (struct maps_parser){0};
    else if (character == '-' || character == ' ')
        return ++parser->field == 2;
    else if (parser->field < 2)
        parser->bounds[parser->field] =
            parser->bounds[parser->field] << 4 |
            (uintptr_t)(character <= '9' ? character - '0' : character - 'a' + 10);
    return false;
}

static bool list_from_proc(mapping_visitor *visit, void *context)
{
    long fd = SYSCALL(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct maps_parser parser = {0};
    bool has_any = false;
    char text[512] = "";
    for (long length; (length = SYSCALL(read, fd, text, sizeof text)) > 0; has_any = true)
        for (long i = 0; i < length; i++)
            if (parse(&parser, text[i]))
                visit(context, parser.bounds[0], parser.bounds[1]);
    SYSCALL(close, fd);
    return has_any;
}

/* Without /proc, the kernel is asked by calls that cannot succeed, and so change nothing. */

/* The mapping is neither private nor shared. But first the kernel gives ENOMEM if it reaches past
 * the address space, and since Linux 4.17 EEXIST if anything is in its way. */
static long ask_for_room(uintptr_t start, size_t size)
{
    return SYSCALL(mmap, start, size, PROT_NONE, MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

struct probe {
    uintptr_t start, top;
    size_t page_size;
};

static bool is_addressable(const struct probe *probe, size_t size)
{
    return ask_for_room(probe->start + size - probe->page_size, probe->page_size) != -ENOMEM;
}

static bool is_free(const struct probe *probe, size_t size)
{
    return ask_for_room(probe->start, size) != -EEXIST;
}

/* Nothing can grow to that size where it lies. But first the kernel gives EFAULT if the range is
 * not within one mapping. */
static bool is_one_mapping(const struct probe *probe, size_t size)
{
    long refusal = SYSCALL(mremap, probe->start, size, probe->top, 0);
    return refusal == -ENOMEM || refusal == -EAGAIN;
}

/* The largest size, in whole pages and up to the top, for which the test holds. */
static size_t reach(const struct probe *probe, bool (*holds)(const struct probe *, size_t size))
{
    size_t room = probe->top - probe->start, size = 0, step = probe->page_size;
    for (; step <= room - size && holds(probe, size + step); step *= 2)
        size += step;
    while ((step /= 2) >= probe->page_size)
        if (step <= room - size && holds(probe, size + step))
            size += step;
    return size;
}

static bool list_by_probing(mapping_visitor *visit, void *context)
{
    size_t page_size = getauxval(AT_PAGESZ);
    /* No program has a mapping below the usual vm.mmap_min_addr, and there the answer is EPERM. */
    struct probe probe = {.start = 64 << 10, .top = UINTPTR_MAX / 2, .page_size = page_size};
    uintptr_t own_page = (uintptr_t)&probe & -page_size;
    if (ask_for_room(own_page, page_size) != -EEXIST)
        return false;
    probe.top = probe.start + reach(&probe, is_addressable);
    if (!is_one_mapping(&(struct probe){own_page, probe.top, page_size}, page_size))
        return false;

    while ((probe.start += reach(&probe, is_free)) < probe.top) {
        size_t size = reach(&probe, is_one_mapping);
        uintptr_t end = probe.start + (size ? size : page_size);
        visit(context, probe.start, end);
        probe.start = end;
    }
    return true;
}

bool for_each_mapping(mapping_visitor *visit, void *context)
{
    return list_from_proc(visit, context) || list_by_probing(visit, context);
}
