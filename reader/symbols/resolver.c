#include "reader/symbols/resolver.h"

#include "reader/symbols/module_reader.h"

/* A build or a test suite runs thousands of different programs. Past this weight, the modules that
 * were used longest ago are closed. */
enum { WEIGHT_LIMIT = 1 << 30, LEAST_WEIGHT = 256 << 10 };

struct open_module {
    const struct module *module;
    struct module_reader *reader;
    uint64_t weight;
    GList link; /* in `recent` */
};

struct resolver {
    GAsyncQueue *notes;
    GMutex lock; /* for all that follows */
    struct search *search;
    GStringChunk *strings;
    GHashTable *modules; /* struct module -> struct open_module */
    GQueue recent;       /* the last used first */
    uint64_t weight;
};

static void close_module(void *data)
{
    struct open_module *open = data;
    module_reader_free(open->reader);
    g_free(open);
}

struct resolver *resolver_new(const char *const *debug_folders)
{
    struct resolver *resolver = g_new0(struct resolver, 1);
    g_mutex_init(&resolver->lock);
    resolver->notes = g_async_queue_new_full(g_free);
    resolver->search = search_new(debug_folders, resolver->notes);
    resolver->strings = g_string_chunk_new(1 << 16);
    resolver->modules = g_hash_table_new_full(NULL, NULL, NULL, close_module);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    g_hash_table_unref(resolver->modules);
    g_string_chunk_free(resolver->strings);
    search_free(resolver->search);
    g_async_queue_unref(resolver->notes);
    g_mutex_clear(&resolver->lock);
    g_free(resolver);
}

static struct open_module *open_module(struct resolver *resolver, const struct module *module)
{
    struct open_module *open = g_new0(struct open_module, 1);
    open->module = module;
    open->reader = module_reader_new(resolver->search, module, resolver->strings);
    open->weight = LEAST_WEIGHT + module_reader_weight(open->reader);
    open->link.data = open;
    g_hash_table_insert(resolver->modules, (void *)module, open);

    resolver->weight += open->weight;
    while (resolver->weight > WEIGHT_LIMIT) {
        g_assert(resolver->recent.length); /* no one module weighs as much as the limit */
        const struct open_module *oldest = g_queue_pop_tail_link(&resolver->recent)->data;
        resolver->weight -= oldest->weight;
        g_hash_table_remove(resolver->modules, oldest->module);
    }
    return open;
}

static struct open_module *use_module(struct resolver *resolver, const struct module *module)
{
    struct open_module *open = g_hash_table_lookup(resolver->modules, module);
    if (open)
        g_queue_unlink(&resolver->recent, &open->link);
    else
        open = open_module(resolver, module);
    g_queue_push_head_link(&resolver->recent, &open->link);
    return open;
}

struct symbol *resolver_find(struct resolver *resolver, const struct module *module,
                             uint64_t address)
{
    g_mutex_lock(&resolver->lock);
    struct symbol *symbol = module_reader_find(use_module(resolver, module)->reader, address);
    g_mutex_unlock(&resolver->lock);
    return symbol;
}

char *resolver_take_note(struct resolver *resolver)
{
    return g_async_queue_try_pop(resolver->notes);
}
