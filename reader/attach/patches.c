#include "reader/attach/patches.h"

#include <string.h>
#include <sys/mman.h>

#include "reader/attach/library.h"
#include "reader/base/containers.h"

enum { PAGE = 4096, LOWEST_ADDRESS = 1 << 20, MOST_PATCHES = 1 << 16 };

/* Of the 2 GiB that a jump can span. */
#define REACH UINT64_C(0x7f000000)

static bool is_in_reach(struct address_range module, uint64_t address)
{
    return MAX(module.end, address) - MIN(module.start, address) < REACH;
}

/* Right next to another mapping, so that the heap and the stack keep their room; or 0. */
static uint64_t free_address_near(const GArray *map, struct address_range module, size_t size)
{
    size = (size + PAGE - 1) & -(size_t)PAGE;
    uint64_t below = 0, gap_start = LOWEST_ADDRESS;
    const char *before = "";
    FOR_EACH (const struct map_entry, entry, map) {
        bool fits = entry->start >= gap_start + size;
        if (fits && entry->start <= module.start && is_in_reach(module, entry->start - size))
            below = entry->start - size;
        else if (fits && !below && gap_start > module.end + PAGE &&
                 is_in_reach(module, gap_start) && !g_str_equal(before, "[heap]"))
            return gap_start;
        gap_start = MAX(gap_start, entry->end);
        before = entry->name;
    }
    return below;
}

static struct annex *build(const struct allocator *allocator, const struct attachment *attachment,
                           uint64_t address, GArray *moves, GError **error)
{
    struct annex *annex = annex_build(&allocator->code, address, moves, error);
    if (!annex)
        return NULL;
    annex->thunk = attachment->thunk;
    for (size_t i = 0; allocator->is_direct && i < DIRECT_COUNT; i++)
        annex_lead_to(annex, address, i, attachment->direct_entries[i]);
    return annex;
}

/* NULL if there is none. */
static struct annex *read_annex(const struct target *target, uint64_t address)
{
    struct annex head;
    if (!target_read(target, address, &head, sizeof head, NULL) || head.count > MOST_PATCHES)
        return NULL;
    g_autofree struct annex *annex = g_malloc(annex_size(head.count));
    return target_read(target, address, annex, annex_size(head.count), NULL)
               ? g_steal_pointer(&annex)
               : NULL;
}

static struct annex *use_again(const struct target *target, const struct allocator *allocator,
                               const struct attachment *attachment, uint64_t address, GArray *moves)
{
    g_autofree struct annex *present = read_annex(target, address);
    if (!present || present->count != allocator->code.sites->len ||
        !address_range_contains(allocator->range, annex_entry(present, address, 0)))
        return NULL;
    guint move_count = moves->len;
    g_autofree struct annex *wanted = build(allocator, attachment, address, moves, NULL);
    if (wanted && memcmp(wanted, present, annex_size(present->count)) == 0)
        return g_steal_pointer(&wanted);
    g_array_set_size(moves, move_count);
    return NULL;
}

static bool place(struct placed_annex *placed, const struct allocator *allocator,
                  struct attachment *attachment, struct borrowed *borrowed, GArray *moves,
                  GError **error)
{
    struct target *target = borrowed->target;
    size_t slot = 0;
    for (; slot < ATTACHMENT_MOST_ANNEXES && attachment->annexes[slot]; slot++) {
        placed->address = attachment->annexes[slot];
        if ((placed->annex = use_again(target, allocator, attachment, placed->address, moves)))
            return true;
    }
    if (slot == ATTACHMENT_MOST_ANNEXES)
        return fail(error, "it has been patched in %d different ways already",
                    ATTACHMENT_MOST_ANNEXES);

    g_autoptr(GArray) map = memory_map_read(target->pid, error);
    if (!map)
        return false;
    size_t size = annex_size(allocator->code.sites->len);
    placed->address = free_address_near(map, allocator->range, size);
    if (!placed->address)
        return fail(error, "it has no free address near its allocator");
    if (!borrowed_map(borrowed, &placed->address, size, PROT_READ | PROT_EXEC, error) ||
        !(placed->annex = build(allocator, attachment, placed->address, moves, error)) ||
        !target_write(target, placed->address, placed->annex, size, error))
        return false;
    attachment->annexes[slot] = placed->address;
    return library_store(target, attachment, annexes, error);
}

static void clear_placed(void *placed)
{
    g_free(((struct placed_annex *)placed)->annex);
}

bool annexes_place(struct placement *placement, const struct allocators *allocators,
                   struct attachment *attachment, struct borrowed *borrowed, GError **error)
{
    placement_clear(placement);
    placement->moves = g_array_new(false, false, sizeof(struct move));
    placement->annexes = g_array_new(false, true, sizeof(struct placed_annex));
    g_array_set_clear_func(placement->annexes, clear_placed);
    g_array_set_size(placement->annexes, allocators->all->len);
    for (guint i = 0; i < allocators->all->len; i++)
        if (!place(&g_array_index(placement->annexes, struct placed_annex, i),
                   &g_array_index(allocators->all, struct allocator, i), attachment, borrowed,
                   placement->moves, error))
            return false;
    return true;
}

void placement_clear(struct placement *placement)
{
    g_clear_pointer(&placement->annexes, g_array_unref);
    g_clear_pointer(&placement->moves, g_array_unref);
}

static bool entry_has(const struct target *target, uint64_t entry, const uint8_t *bytes)
{
    uint8_t present[PATCH_JUMP_SIZE];
    return target_read(target, entry, present, sizeof present, NULL) &&
           memcmp(present, bytes, sizeof present) == 0;
}

/* A thread among the displaced instructions goes on in their copy. */
static bool clear_entries(const struct target *target, const struct stopped_process *process,
                          const GArray *moves, GError **error)
{
    g_autoptr(GArray) displaced = address_ranges_new();
    for (guint i = 0; i < moves->len; i++)
        address_ranges_add(displaced, g_array_index(moves, struct move, i).from, 1);
    for (size_t t = 0; t < process->thread_count; t++) {
        const struct stopped_thread *thread = &process->threads[t];
        if (handler_returns_into(target, thread, displaced))
            return not_yet(error, "a signal's handler had interrupted the start of an allocation");
        struct user_regs_struct general = thread->registers.general;
        for (guint i = 0; i < moves->len; i++) {
            if (g_array_index(moves, struct move, i).from != thread->registers.instruction_pointer)
                continue;
            general.rip = g_array_index(moves, struct move, i).to;
            if (!registers_set(thread->tid, &general))
                return fail(error, "it has ended");
        }
    }
    return true;
}

bool patches_apply(const struct target *target, const struct stopped_process *process,
                   const struct placement *placement, GError **error)
{
    if (!clear_entries(target, process, placement->moves, error))
        return false;
    FOR_EACH (const struct placed_annex, placed, placement->annexes) {
        for (size_t i = 0; i < placed->annex->count; i++) {
            const struct patch *patch = &placed->annex->patches[i];
            uint64_t entry = annex_entry(placed->annex, placed->address, i);
            if (!entry_has(target, entry, patch->first_bytes))
                return fail(error, "its allocator's code has just changed");
            if (!target_write(target, entry, patch->jump, sizeof patch->jump, error))
                return false;
        }
    }
    return true;
}

bool patches_remove(const struct target *target, const struct attachment *attachment,
                    GError **error)
{
    for (size_t slot = 0; slot < ATTACHMENT_MOST_ANNEXES && attachment->annexes[slot]; slot++) {
        g_autofree struct annex *annex = read_annex(target, attachment->annexes[slot]);
        for (size_t i = 0; annex && i < annex->count; i++) {
            const struct patch *patch = &annex->patches[i];
            uint64_t entry = annex_entry(annex, attachment->annexes[slot], i);
            if (entry_has(target, entry, patch->jump) &&
                !target_write(target, entry, patch->first_bytes, sizeof patch->first_bytes, error))
                return false;
        }
    }
    return true;
}
