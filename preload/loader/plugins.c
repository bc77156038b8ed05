#include "preload/loader/plugins.h"

#include "preload/loader/dlsym_users.h"
#include "preload/loader/exports.h"
#include "preload/loader/lookup.h"
#include "preload/loader/next.h"
#include "preload/loader/rebinding.h"
#include "preload/loader/relocation.h"
#include "preload/loader/tripwires.h"
#include "preload/loader/unhooked.h"

static _Atomic(const struct link_map *) last_inspected;
static atomic_bool stepped_aside;

static void step_aside(void)
{
    stepped_aside = true;
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (!operators.next[i])
            exports_hide(operator_names[i]);
}

void plugins_start_process(bool follows_loader)
{
    /* A forked child would not learn that its parent's is freed. */
    last_inspected = NULL;
    if (!follows_loader && !stepped_aside)
        step_aside();
}

/* The loader allocates each new module's table of versions after it has mapped them all, and before
 * it binds any. While it adds modules it holds its lock, so none can go away. */
void plugins_loader_allocated(bool is_attached, module_visitor *also_inspect)
{
    const struct r_debug_extended *lists = debug_list_in(first_module()->l_ld);
    if (!lists)
        return;
    scopes_inspect_namespaces(lists, also_inspect);
    if (lists->base.r_state != RT_ADD)
        return;
    const struct link_map *module = last_inspected;
    for (module = (module ? module : next.last_initial_module)->l_next; module;
         module = module->l_next) {
        last_inspected = module;
        if (also_inspect)
            also_inspect(module);
        unhooked_inspect_new_module(module);
        scopes_inspect_new_module(module, is_attached);
        dlsym_users_inspect_new_module(module);
        rebind_operators_of_allocator(module);
        if (!stepped_aside && module_replaces_operators(module))
            step_aside();
    }
}

void plugins_loader_frees(const void *block)
{
    rebinding_loader_frees(block);
    tripwires_loader_frees(block);
    if (block == last_inspected)
        last_inspected = NULL;
}
