#include "reader/attach/allocators.h"

#include <string.h>

#include "reader/symbols/unwind_table.h"

enum {
    CALL_OPCODE = 0xe8,
    /* The C library's malloc is one file, and smaller than this. */
    MALLOC_REACH = 32 << 10,
    UNKNOWN_FUNCTION_SIZE = 8 << 10,
    MOST_JUMPS_FOLLOWED = 1024,
};

static size_t read_code(const void *memory, uint64_t address, void *bytes, size_t size)
{
    return process_memory_read(memory, address, bytes, size);
}

static struct elf_file *open_file_of(const struct target *target,
                                     const struct remote_module *module)
{
    g_autofree char *path =
        mapped_file_path(target->memory, target->tid, module->path, module->range.start);
    return path ? elf_file_open(path) : NULL;
}

static void add_symbols_of_file(const struct target *target, struct remote_module *module)
{
    struct elf_file *file = open_file_of(target, module);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", target->tid);
    if (file)
        functions_add_file(module->functions, file, module->path, root, module->bias);
    elf_file_close(file);
}

/* By its symbol, or else by its unwind data, or else a generous guess. */
static struct address_range extent_at(const struct remote_module *module,
                                      const struct unwind_table *table, uint64_t address)
{
    const struct function *named = function_at(module->functions, address);
    if (named)
        return (struct address_range){named->address, named->address + named->size};
    uint64_t start = unwind_table_function(table, address - module->bias);
    if (!start)
        return (struct address_range){address, address + UNKNOWN_FUNCTION_SIZE};
    uint64_t end = address;
    while (unwind_table_function(table, end - module->bias) == start)
        end++;
    return (struct address_range){module->bias + start, end};
}

/* Whatever takes a lock runs below one of the patched functions, or one that they end by jumping
 * to.
 */
static void add_functions_and_their_tails(GArray *ranges, const struct target *target,
                                          const struct remote_module *module, const GArray *sites)
{
    struct elf_file *file = open_file_of(target, module);
    struct unwind_table table = file ? unwind_table_read(file) : (struct unwind_table){0};
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));
    for (guint i = 0; i < sites->len; i++)
        g_array_append_val(starts, g_array_index(sites, struct patch_site, i).function->address);
    for (guint i = 0; i < starts->len && i < MOST_JUMPS_FOLLOWED; i++) {
        if (address_ranges_contain(ranges, g_array_index(starts, uint64_t, i)))
            continue;
        struct address_range extent = extent_at(module, &table, g_array_index(starts, uint64_t, i));
        g_array_append_val(ranges, extent);
        g_autofree uint8_t *bytes = g_malloc(extent.end - extent.start);
        size_t size = read_code(target->memory, extent.start, bytes, extent.end - extent.start);
        instructions_find_exits(&(struct code){bytes, extent.start, size, size}, starts);
    }
    elf_file_close(file);
}

static void add_locking_code(GArray *ranges, const struct target *target,
                             const struct remote_module *module, const GArray *sites)
{
    const struct functions *functions = module->functions;
    bool is_known = has_known_allocator(functions);
    if (module != target->modules->pdata[0] && (is_known || has_malloc(functions))) {
        g_array_append_val(ranges, module->range);
        return;
    }
    add_functions_and_their_tails(ranges, target, module, sites);
    for (guint i = 0; is_known && i < functions->all->len; i++) {
        const struct function *function = functions->all->pdata[i];
        if (is_allocators_name(function->name))
            address_ranges_add(ranges, function->address, function->size);
    }
}

/* When a thread ends, the C library empties its cache by calling free, with blocks that the program
 * has freed already. Unlike its other calls, those cannot be interposed, and so are direct. */
static struct address_range find_inner_frees(const struct target *target, uint64_t free_address)
{
    uint64_t start = MAX(free_address - MALLOC_REACH, target->libc->range.start);
    g_autofree uint8_t *code = g_malloc((size_t)2 * MALLOC_REACH);
    size_t size = process_memory_read(target->memory, start, code, (size_t)2 * MALLOC_REACH);
    struct address_range returns = {0};
    for (size_t at = 0; at + PATCH_JUMP_SIZE <= size; at++) {
        int32_t distance;
        memcpy(&distance, code + at + 1, sizeof distance);
        uint64_t after = start + at + PATCH_JUMP_SIZE;
        if (code[at] == CALL_OPCODE && after + (uint64_t)(int64_t)distance == free_address)
            returns = (struct address_range){returns.start ? returns.start : after, after + 1};
    }
    return returns;
}

static bool begins_with_the_commonest(const GArray *sites)
{
    for (guint i = 0; i < DIRECT_COUNT; i++)
        if (i >= sites->len ||
            !g_str_equal(g_array_index(sites, struct patch_site, i).function->name,
                         standard_shapes[i].name))
            return false;
    return true;
}

static GArray *find_sites(const struct remote_module *module, GArray *pools, GError **error)
{
    GArray *sites = patch_sites_find(module->functions, pools, error);
    /* An earlier attachment has pointed these symbols at its stubs, which do the same. */
    for (guint i = sites ? sites->len : 0; i-- > 0;)
        if (!address_range_contains(module->range,
                                    g_array_index(sites, struct patch_site, i).function->address))
            g_array_remove_index(sites, i);
    return sites;
}

static bool check_has_no_nameless_allocator(const struct target *target,
                                            const struct remote_module *module, GError **error)
{
    struct elf_file *file = open_file_of(target, module);
    bool has_none = !file || check_allocator_has_names(module->functions, file, error);
    elf_file_close(file);
    return has_none;
}

static bool add_module(struct allocators *allocators, const struct target *target,
                       struct remote_module *module, GArray *pools, bool serves_malloc,
                       GError **error)
{
    bool is_executable = module == target->modules->pdata[0];
    GArray *sites = find_sites(module, pools, error);
    if (!sites || !sites->len) {
        bool has_failed =
            !sites || (is_executable && !check_has_no_nameless_allocator(target, module, error));
        g_clear_pointer(&sites, g_array_unref);
        return !has_failed;
    }
    struct allocator allocator = {
        .range = module->range,
        .code = {module->functions, sites, read_code, target->memory},
        /* Only calls between modules are sure to keep to the ABI. */
        .is_direct = serves_malloc && !is_executable && begins_with_the_commonest(sites),
    };
    if (module != target->libc)
        add_locking_code(allocators->locking_code, target, module, sites);
    else if (allocator.is_direct)
        allocator.inner_frees =
            find_inner_frees(target, function_named(module->functions, "free")->address);
    g_array_append_val(allocators->all, allocator);

    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(struct move));
    g_autofree struct annex *trial =
        annex_build(&allocator.code, module->range.start, moves, error);
    return trial;
}

bool allocators_find(struct allocators *allocators, const struct target *target, GArray *pools,
                     GError **error)
{
    *allocators = (struct allocators){g_array_new(false, false, sizeof(struct allocator)),
                                      address_ranges_new(), g_ptr_array_ref(target->modules)};
    bool has_met_malloc = false;
    for (guint i = 0; i < target->modules->len; i++) {
        struct remote_module *module = target->modules->pdata[i];
        if (module == target->library || module->bias == target->loader->bias)
            continue;
        remote_module_read_symbols(module);
        if (i == 0 || pools)
            add_symbols_of_file(target, module);
        if (has_sanitizer(module->functions))
            return fail(error, "it is built with a sanitizer, which has its own allocator");
        bool serves_malloc = !has_met_malloc && remote_module_symbol(module, "malloc");
        has_met_malloc |= serves_malloc;
        if (!add_module(allocators, target, module, pools, serves_malloc, error)) {
            g_prefix_error(error, "in %s, ", module->path);
            return false;
        }
    }
    return pools_check_found(pools, "its symbols", error);
}

void allocators_clear(struct allocators *allocators)
{
    if (!allocators->all)
        return;
    for (guint i = 0; i < allocators->all->len; i++)
        g_array_unref((GArray *)g_array_index(allocators->all, struct allocator, i).code.sites);
    g_array_unref(allocators->all);
    g_array_unref(allocators->locking_code);
    g_ptr_array_unref(allocators->modules);
}
