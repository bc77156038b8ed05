#include "reader/patch/annex.h"

#include <string.h>

enum { PAGE = 4096, LONGEST_INSTRUCTION = 15, LARGEST_FUNCTION = 16 << 20, TRAP = 0xcc };

static uint64_t place_of(uint64_t address, size_t index)
{
    return address + annex_size(index);
}

uint64_t annex_trampoline(uint64_t address, size_t index)
{
    return place_of(address, index) + offsetof(struct patch, trampoline);
}

uint64_t annex_entry(const struct annex *annex, uint64_t address, size_t index)
{
    return place_of(address, index) + (uint64_t)annex->patches[index].to_entry;
}

static bool set_jump(struct patch *patch, uint64_t entry, uint64_t target)
{
    int64_t distance = (int64_t)(target - (entry + PATCH_JUMP_SIZE));
    int32_t narrow = (int32_t)distance;
    if (narrow != distance)
        return false;
    patch->jump[0] = PATCH_JUMP_OPCODE;
    memcpy(patch->jump + 1, &narrow, sizeof narrow);
    return true;
}

static void write_stub(struct patch *patch, size_t index)
{
    struct __attribute__((packed)) {
        uint8_t push_r11_and_lea[5];
        int32_t to_function;
        uint8_t jump_through[2];
        int32_t to_thunk;
    } stub = {{0x41, 0x53, 0x4c, 0x8d, 0x1d}, 0, {0xff, 0x25}, 0};
    size_t start = offsetof(struct patch, stub);
    stub.to_function = -(int32_t)(start + offsetof(__typeof__(stub), jump_through));
    stub.to_thunk = -(int32_t)(annex_size(index) + start + sizeof stub);
    memcpy(patch->stub, &stub, sizeof stub);
}

void annex_lead_to(struct annex *annex, uint64_t address, size_t index, uint64_t code)
{
    static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    struct patch *patch = &annex->patches[index];
    if (set_jump(patch, annex_entry(annex, address, index), code))
        return;
    memcpy(patch->stub, jump_through_next_word, sizeof jump_through_next_word);
    memcpy(patch->stub + sizeof jump_through_next_word, &code, sizeof code);
}

static bool build_patch(const struct patchable *module, struct annex *annex, uint64_t address,
                        size_t index, GArray *moves, GError **error)
{
    const struct patch_site *site = &g_array_index(module->sites, struct patch_site, index);
    const struct function *function = site->function;
    if (function->is_indirect)
        return fail(error, "it is chosen by an IFUNC resolver");
    if (!function->size || function->size > LARGEST_FUNCTION)
        return fail(error, "its symbol does not tell its size");
    /* A write to two pages could be left half done. */
    if (function->address % PAGE > PAGE - PATCH_JUMP_SIZE)
        return fail(error, "it begins at the very end of a page");

    /* A short function's padding may be used, but not a function that begins with a no-op. */
    size_t room =
        function->size >= PATCH_JUMP_SIZE
            ? function->size
            : function_room(module->functions, function, LONGEST_INSTRUCTION + PATCH_JUMP_SIZE);
    g_autofree uint8_t *bytes = g_malloc(room);
    struct code code = {bytes, function->address, function->size,
                        module->read(module->source, function->address, bytes, room)};
    struct patch *patch = &annex->patches[index];
    memset(patch->trampoline, TRAP, sizeof patch->trampoline);
    if (!instructions_relocate(&code, patch->trampoline, sizeof patch->trampoline,
                               annex_trampoline(address, index), moves, error))
        return false;

    uint64_t place = place_of(address, index);
    patch->function = (struct patched_function){offsetof(struct patch, trampoline), site->shape};
    patch->to_entry = (int64_t)(function->address - place);
    const struct function *visitor = function_named(module->functions, "mi_heap_visit_blocks");
    if (site->shape.kind == PATCH_RELEASE_HEAP && visitor)
        patch->to_visitor = (int64_t)(visitor->address - place);
    memcpy(patch->first_bytes, bytes, sizeof patch->first_bytes);
    write_stub(patch, index);
    return set_jump(patch, function->address, place + offsetof(struct patch, stub)) ||
           fail(error, "there is no free address near enough");
}

struct annex *annex_build(const struct patchable *module, uint64_t address, GArray *moves,
                          GError **error)
{
    struct annex *annex = g_malloc0(annex_size(module->sites->len));
    annex->count = module->sites->len;
    for (guint i = 0; i < annex->count; i++) {
        if (!build_patch(module, annex, address, i, moves, error)) {
            g_prefix_error(error, "%s cannot be patched: ",
                           g_array_index(module->sites, struct patch_site, i).function->name);
            g_free(annex);
            return NULL;
        }
    }
    return annex;
}
