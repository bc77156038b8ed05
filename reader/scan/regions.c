#include "reader/scan/regions.h"

#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/scan/glibc_heap.h"
#include "reader/scan/loaded_modules.h"

GArray *claims_new(void)
{
    return g_array_new(false, false, sizeof(struct region));
}

void claim(GArray *claims, uint64_t start, uint64_t end, enum region_role role, uint32_t owner)
{
    struct region claimed = {start, end, role, owner, NULL};
    if (start < end)
        g_array_append_val(claims, claimed);
}

/* Moves what `rest` has before `end` to the regions, in the role of `model`. */
static void split_off(GArray *regions, struct region *rest, uint64_t end,
                      const struct region *model)
{
    struct region part = {rest->start, MIN(end, rest->end), model->role, model->owner,
                          rest->mapping};
    if (part.start < part.end) {
        g_array_append_val(regions, part);
        rest->start = part.end;
    }
}

void regions_grant(GArray *regions, GArray *claims)
{
    array_sort_ascending(claims, offsetof(struct region, start));
    g_autoptr(GArray) old = g_array_copy(regions);
    g_array_set_size(regions, 0);
    guint next = 0;
    for (guint i = 0; i < old->len; i++) {
        struct region rest = g_array_index(old, struct region, i);
        for (; next < claims->len; next++) {
            const struct region *claimed = &g_array_index(claims, struct region, next);
            split_off(regions, &rest, claimed->start, &rest);
            split_off(regions, &rest, claimed->end, claimed);
            if (claimed->end > rest.end)
                break;
        }
        split_off(regions, &rest, rest.end, &rest);
    }
    g_array_set_size(claims, 0);
}

bool find_thread_stack(const struct subject *subject, const struct guide_thread *thread,
                       uint64_t *start, uint64_t *end)
{
    uint64_t page = (uint64_t)getpagesize();
    *end = (thread->handle | (page - 1)) + 1;
    *start = *end - thread->stack_size / page * page;
    /* The x86-64 ABI has a thread's descriptor begin with its own address. */
    return *start < *end && subject_word(subject, thread->handle) == thread->handle;
}

bool is_executable_module(const struct subject *subject, uint32_t module)
{
    return g_str_equal(g_array_index(subject->modules, struct loaded_module, module).path,
                       subject->reader->process->executable);
}

static void claim_allocators_memory(GArray *claims, const struct subject *subject)
{
    g_autoptr(GArray) heaps = glibc_heaps_find(subject);
    FOR_EACH (const struct address_range, heap, heaps)
        claim(claims, heap->start, heap->end, REGION_ALLOCATOR, 0);
    size_t count = MIN(subject->guide.allocator_range_count, GUIDE_ALLOCATOR_RANGES);
    g_autofree struct guide_range *ranges = g_new0(struct guide_range, count);
    subject_read(subject, subject->guide.allocator_ranges, ranges, count * sizeof *ranges);
    for (size_t i = 0; i < count; i++)
        claim(claims, ranges[i].start, ranges[i].end, REGION_ALLOCATOR, 0);
}

static bool is_among(const uint64_t *addresses, const struct loaded_module *module)
{
    for (size_t i = 0; i < GUIDE_FOREIGN_MODULES; i++)
        if (addresses[i] >= module->start && addresses[i] < module->end)
            return true;
    return false;
}

static void claim_modules_data(GArray *claims, const struct subject *subject)
{
    for (uint32_t i = 0; i < subject->modules->len; i++) {
        const struct loaded_module *module =
            &g_array_index(subject->modules, struct loaded_module, i);
        enum region_role role = REGION_GLOBALS;
        if (is_among(subject->guide.tracer_modules, module))
            role = REGION_TRACER;
        else if (is_among(subject->guide.allocator_modules, module) &&
                 !is_executable_module(subject, i))
            role = REGION_ALLOCATOR;
        claim(claims, module->data_start, module->end, role, i);
    }
}

static void claim_stacks(GArray *claims, const struct subject *subject)
{
    for (guint i = 0; i < subject->created_threads->len; i++) {
        uint64_t start, end;
        if (find_thread_stack(subject,
                              &g_array_index(subject->created_threads, struct guide_thread, i),
                              &start, &end))
            claim(claims, start, end, REGION_STACK, 0);
    }
}

static void claim_private_memory(GArray *claims, const struct subject *subject)
{
    struct guide_chunk chunk;
    for (uint64_t at = subject_word(subject, subject->guide.newest_chunk);
         at && claims->len < LONGEST_LIST && subject_read(subject, at, &chunk, sizeof chunk);
         at = (uintptr_t)chunk.older)
        claim(claims, at, at + chunk.size, REGION_TRACER, 0);
}

static enum region_role role_by_name(const struct map_entry *mapping)
{
    if (g_str_equal(mapping->name, "[stack]"))
        return REGION_STACK;
    g_autofree char *path = map_entry_path(mapping);
    return g_str_has_suffix(path, RING_SUFFIX) && mapping->is_shared ? REGION_TRACER
                                                                     : REGION_PROGRAM;
}

GArray *regions_new(const struct subject *subject)
{
    /* Each overrides those before it: the kernel may count the end of a module to the heap. */
    static void (*const claimants[])(GArray *, const struct subject *) = {
        claim_stacks, claim_allocators_memory, claim_modules_data, claim_private_memory};
    GArray *regions = claims_new();
    FOR_EACH (const struct map_entry, mapping, subject->map) {
        struct region whole = {mapping->start, mapping->end, role_by_name(mapping), 0, mapping};
        g_array_append_val(regions, whole);
    }
    g_autoptr(GArray) claims = claims_new();
    for (size_t i = 0; i < G_N_ELEMENTS(claimants); i++) {
        claimants[i](claims, subject);
        regions_grant(regions, claims);
    }
    return regions;
}
