#include "reader/attach/bindings.h"

#include "reader/base/containers.h"

enum { LARGEST_TABLE = 256 << 20 };

struct rebinding {
    const struct target *target;
    struct redirection pairs[ATTACHMENT_MOST_REDIRECTIONS];
    size_t count;
    enum binding binding;
};

/* 0 if it is to stay. */
static uint64_t replacement_of(const struct rebinding *rebinding, uint64_t address)
{
    bool to_hooks = rebinding->binding == BIND_TO_HOOKS;
    for (const struct redirection *pair = rebinding->pairs;
         pair < rebinding->pairs + rebinding->count; pair++)
        if (address == (to_hooks ? pair->definition : pair->hook))
            return to_hooks ? pair->hook : pair->definition;
    return 0;
}

static bool is_address_slot(const Elf64_Rela *relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

static bool rebind_slots(const struct rebinding *rebinding, const struct remote_module *module,
                         uint64_t table, size_t size, GError **error)
{
    if (size == 0 || size > LARGEST_TABLE)
        return true;
    g_autofree Elf64_Rela *relocations = g_malloc(size);
    if (!target_read(rebinding->target, table, relocations, size, error))
        return false;
    const Elf64_Rela *end = relocations + size / sizeof *relocations;
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (const Elf64_Rela *each = relocations; each < end; each++) {
        lowest = is_address_slot(each) ? MIN(lowest, each->r_offset) : lowest;
        highest = is_address_slot(each) ? MAX(highest, each->r_offset) : highest;
    }
    if (lowest > highest || highest - lowest > LARGEST_TABLE)
        return true;

    size = highest - lowest + sizeof(uint64_t);
    g_autofree uint64_t *slots = g_malloc(size);
    if (!target_read(rebinding->target, module->bias + lowest, slots, size, error))
        return false;
    for (const Elf64_Rela *each = relocations; each < end; each++) {
        uint64_t address =
            is_address_slot(each)
                ? replacement_of(rebinding, slots[(each->r_offset - lowest) / sizeof *slots])
                : 0;
        if (address && !target_write(rebinding->target, module->bias + each->r_offset, &address,
                                     sizeof address, error))
            return false;
    }
    return true;
}

static bool rebind_calls(const struct rebinding *rebinding, const struct remote_module *module,
                         GError **error)
{
    /* The relative ones come first, and are most of them. */
    uint64_t skipped = MIN(module->relative_count * sizeof(Elf64_Rela), module->dynamic[DT_RELASZ]);
    return rebind_slots(rebinding, module, module->dynamic[DT_RELA] + skipped,
                        module->dynamic[DT_RELASZ] - skipped, error) &&
           rebind_slots(rebinding, module, module->dynamic[DT_JMPREL], module->dynamic[DT_PLTRELSZ],
                        error);
}

static bool has_a_definition(const struct rebinding *rebinding, const struct remote_module *module)
{
    for (size_t i = 0; i < rebinding->count; i++)
        if (address_range_contains(module->range, rebinding->pairs[i].definition))
            return true;
    return false;
}

static bool rebind_symbols(const struct rebinding *rebinding, struct remote_module *module,
                           GError **error)
{
    remote_module_read_symbols(module);
    for (guint i = 0; i < module->symbols->len; i++) {
        const Elf64_Sym *symbol = &g_array_index(module->symbols, Elf64_Sym, i);
        uint64_t address = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx
                               ? replacement_of(rebinding, module->bias + symbol->st_value)
                               : 0;
        uint64_t value = address - module->bias;
        uint64_t place =
            module->dynamic[DT_SYMTAB] + i * sizeof *symbol + offsetof(Elf64_Sym, st_value);
        if (address && !target_write(rebinding->target, place, &value, sizeof value, error))
            return false;
    }
    return true;
}

bool bindings_set(const struct target *target, const struct attachment *attachment,
                  enum binding binding, GError **error)
{
    struct rebinding rebinding = {
        .target = target,
        .count = MIN(attachment->redirection_count, ATTACHMENT_MOST_REDIRECTIONS),
        .binding = binding,
    };
    g_autoptr(GArray) map = memory_map_read(target->pid, error);
    if (!map || !target_read(target, attachment->redirections, rebinding.pairs,
                             rebinding.count * sizeof *rebinding.pairs, error))
        return false;
    g_autoptr(GPtrArray) modules = remote_modules_list(target->loader, map);
    FOR_EACH_POINTER (struct remote_module, module, modules) {
        bool calls_hooks = module->bias != target->libc->bias &&
                           module->bias != target->loader->bias &&
                           module->bias != target->library->bias;
        if (!module->is_in_first_namespace)
            continue;
        if ((calls_hooks && !rebind_calls(&rebinding, module, error)) ||
            (has_a_definition(&rebinding, module) && !rebind_symbols(&rebinding, module, error)))
            return false;
    }
    return true;
}
