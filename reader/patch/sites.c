#include "reader/patch/sites.h"

#include <string.h>

#include "reader/base/containers.h"
#include "reader/symbols/allocator_text.h"
#include "reader/symbols/demangle.h"

/* The arguments are counted from 1. */
#define ACQUIRE(size_at) .kind = PATCH_ACQUIRE, .size = (size_at)
#define ACQUIRE_MANY(count_at) .kind = PATCH_ACQUIRE, .count = (count_at), .size = (count_at) + 1
#define RESIZE .kind = PATCH_RESIZE, .block = 1, .size = 2
#define RESIZE_MANY .kind = PATCH_RESIZE, .block = 1, .count = 2, .size = 3
#define RELEASE .kind = PATCH_RELEASE, .block = 1

struct row {
    const char *names; /* parted by spaces */
    struct patch_shape shape;
};

/* Redis's copy of jemalloc has those that also tell a block's size. */
static const struct row jemalloc_rows[] = {
    {"mallocx malloc_with_usize", {ACQUIRE(1)}},
    {"calloc_with_usize", {ACQUIRE_MANY(1)}},
    {"rallocx realloc_with_usize", {RESIZE}},
    {"xallocx", {.kind = PATCH_RESIZE_IN_PLACE, .block = 1, .size = 2}},
    {"dallocx sdallocx free_with_usize", {RELEASE}},
    {0},
};

/* Its background threads and its constructor map memory outside any call. */
static const struct row jemalloc_internal_rows[] = {
    {"je_pages_boot je_pages_map je_pages_unmap je_pages_commit je_pages_decommit",
     {.kind = PATCH_INTERNAL}},
    {0},
};

/* Each may have twins that take a heap first, and twins that take an alignment last. */
static const struct row mimalloc_rows[] = {
    {"malloc zalloc malloc_small zalloc_small umalloc umalloc_small uzalloc uzalloc_small new "
     "new_nothrow new_aligned_nothrow alloc_new alloc_new_nothrow",
     {ACQUIRE(1)}},
    {"calloc mallocn ucalloc new_n alloc_new_n", {ACQUIRE_MANY(1)}},
    {"strdup strndup mbsdup", {.kind = PATCH_DUPLICATE}},
    {"realpath", {.kind = PATCH_DUPLICATE, .block = 2}},
    {"realloc rezalloc urealloc new_realloc expand _expand", {RESIZE}},
    {"recalloc reallocn new_reallocn aligned_recalloc aligned_offset_recalloc", {RESIZE_MANY}},
    {"reallocf", {.kind = PATCH_RESIZE_OR_FREE, .block = 1, .size = 2}},
    {"free free_size cfree ufree free_small free_small_nonnull", {RELEASE}},
    {0},
};

static const struct row tcmalloc_rows[] = {
    {"malloc_skip_new_handler new new_nothrow new_aligned new_aligned_nothrow newarray "
     "newarray_nothrow newarray_aligned newarray_aligned_nothrow",
     {ACQUIRE(1)}},
    {"cfree delete delete_nothrow delete_sized delete_aligned delete_aligned_nothrow "
     "delete_sized_aligned deletearray deletearray_nothrow deletearray_sized deletearray_aligned "
     "deletearray_aligned_nothrow deletearray_sized_aligned",
     {RELEASE}},
    {0},
};

/* Google's TCMalloc shares no names with that of gperftools. Some of these return the block's real
 * size too, in a second register. */
static const struct row google_tcmalloc_rows[] = {
    {"alloc_at_least __size_returning_new __size_returning_new_aligned "
     "__size_returning_new_hot_cold __size_returning_new_aligned_hot_cold",
     {ACQUIRE(1)}},
    {"aligned_alloc_at_least", {ACQUIRE(2)}},
    {"sdallocx", {RELEASE}},
    {0},
};

static const struct row size_returning_rows[] = {
    {"new new_aligned new_hot_cold new_aligned_hot_cold new_nothrow new_aligned_nothrow "
     "new_hot_cold_nothrow new_aligned_hot_cold_nothrow",
     {ACQUIRE(1)}},
    {0},
};

/* What an allocator may define in place of the C library's, besides the standard functions. */
static const struct row replacement_rows[] = {
    {"strdup strndup", {.kind = PATCH_DUPLICATE, .call = CALL_MALLOC}},
    {"realpath", {.kind = PATCH_DUPLICATE, .call = CALL_MALLOC, .block = 2}},
    {"reallocf", {.kind = PATCH_RESIZE_OR_FREE, .call = CALL_REALLOC, .block = 1, .size = 2}},
    {"cfree vfree", {RELEASE, .call = CALL_FREE}},
    {0},
};

static const struct {
    const char *name, *endings;
    struct patch_shape shape;
} operators[] = {
#define NEW_ENDINGS " RKSt9nothrow_t St11align_val_t St11align_val_tRKSt9nothrow_t"
    {"_Znwm", NEW_ENDINGS, {ACQUIRE(1), .call = CALL_NEW}},
    {"_Znam", NEW_ENDINGS, {ACQUIRE(1), .call = CALL_NEW_ARRAY}},
    {"_ZdlPv", NEW_ENDINGS " m mSt11align_val_t", {RELEASE, .call = CALL_DELETE}},
    {"_ZdaPv", NEW_ENDINGS " m mSt11align_val_t", {RELEASE, .call = CALL_DELETE_ARRAY}},
};

static const char *const jemalloc_prefixes[] = {"je_", "_rjem_"};

struct finder {
    const struct functions *functions;
    GArray *sites;
};

static const struct function *named(const struct functions *functions, const char *prefix,
                                    const char *name, const char *ending)
{
    g_autofree char *whole = g_strconcat(prefix, name, ending, NULL);
    return function_named(functions, whole);
}

static bool has_any(const struct functions *functions, const char *prefix, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, " ", 0);
    for (char **name = each; *name; name++)
        if (named(functions, prefix, *name, ""))
            return true;
    return false;
}

static void add(struct finder *finder, const struct function *function, struct patch_shape shape)
{
    for (guint i = 0; function && i < finder->sites->len; i++)
        if (g_array_index(finder->sites, struct patch_site, i).function->address ==
            function->address)
            return;
    /* A free that is only a `ret` gives nothing back, so it is no reason to refuse the rest. */
    bool is_empty = function && shape.kind == PATCH_RELEASE && function->size == 1 &&
                    function_room(finder->functions, function, PATCH_JUMP_SIZE) < PATCH_JUMP_SIZE;
    if (function && !is_empty)
        g_array_append_vals(finder->sites, &(struct patch_site){function, shape}, 1);
}

static struct patch_shape for_call(struct patch_shape shape, enum trace_call call)
{
    shape.call = call ? (uint8_t)call : shape.call;
    return shape;
}

static struct patch_shape after_arguments(struct patch_shape shape, uint8_t count)
{
    shape.block += shape.block ? count : 0;
    shape.size += shape.size ? count : 0;
    shape.count += shape.count ? count : 0;
    return shape;
}

static void add_standard(struct finder *finder, const char *prefix, enum trace_call call)
{
    for (size_t i = 0; i < STANDARD_SHAPE_COUNT; i++)
        add(finder, named(finder->functions, prefix, standard_shapes[i].name, ""),
            for_call(standard_shapes[i].shape, call));
}

static void add_rows(struct finder *finder, const char *prefix, const struct row *rows,
                     const char *ending, enum trace_call call)
{
    uint8_t heaps = g_str_has_suffix(prefix, "heap_");
    for (const struct row *row = rows; row->names; row++) {
        g_auto(GStrv) names = g_strsplit(row->names, " ", 0);
        for (char **name = names; *name; name++)
            add(finder, named(finder->functions, prefix, *name, ending),
                for_call(after_arguments(row->shape, heaps), call));
    }
}

static bool has_jemalloc(const struct functions *functions, const char *prefix)
{
    return has_any(functions, prefix, *prefix ? "malloc mallocx" : "mallocx mallctl");
}

/* Others use these prefixes too, as MyISAM does mi_. */
static bool has_mimalloc(const struct functions *functions)
{
    return has_any(functions, "mi_", "free") &&
           has_any(functions, "", "_mi_malloc_generic mi_malloc_aligned mi_version");
}

static bool has_tcmalloc(const struct functions *functions)
{
    return has_any(functions, "tc_", "malloc") && has_any(functions, "tc_", "version malloc_size");
}

static bool has_google_tcmalloc(const struct functions *functions)
{
    return has_any(functions, "", "TCMallocInternalMalloc MallocExtension_Internal_GetStats");
}

bool has_malloc(const struct functions *functions)
{
    return function_named(functions, "malloc") && function_named(functions, "free");
}

bool has_sanitizer(const struct functions *functions)
{
    return has_any(functions, "__", "asan_init hwasan_init lsan_init msan_init tsan_init");
}

bool has_known_allocator(const struct functions *functions)
{
    bool has_one = has_jemalloc(functions, "") || has_mimalloc(functions) ||
                   has_tcmalloc(functions) || has_google_tcmalloc(functions);
    for (size_t i = 0; i < G_N_ELEMENTS(jemalloc_prefixes); i++)
        has_one |= has_jemalloc(functions, jemalloc_prefixes[i]);
    return has_one;
}

bool check_allocator_has_names(const struct functions *functions, const struct elf_file *executable,
                               GError **error)
{
    if (has_malloc(functions) || has_known_allocator(functions))
        return true;
    const char *name = allocator_by_its_text(executable->elf);
    return !name || fail(error,
                         "it has %s, whose functions are stripped or renamed; build it with "
                         "symbols, or install its debug file",
                         name);
}

bool is_allocators_name(const char *name)
{
    static const char *const prefixes[] = {"je_", "_rjem_", "mallctl", "background_thread",
                                           "mi_", "_mi_",   "tc_",     "MallocExtension_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return strstr(name, "tcmalloc") || strstr(name, "TCMalloc");
}

static void add_operators(struct finder *finder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        g_auto(GStrv) endings = g_strsplit(operators[i].endings, " ", 0);
        for (char **ending = endings; *ending; ending++) {
            const char *name = operators[i].name;
            add(finder, named(finder->functions, name, *ending, ""), operators[i].shape);
            /* Clang calls these where a profile says how much a block will be used. */
            add(finder, named(finder->functions, name, *ending, "12__hot_cold_t"),
                operators[i].shape);
        }
    }
}

static void add_mimalloc(struct finder *finder)
{
    static const char *const prefixes[] = {"mi_", "mi_heap_", "mi_theap_"};
    static const char *const endings[] = {"", "_aligned", "_aligned_at"};
    add_standard(finder, "mi_", CALL_MIMALLOC);
    add(finder, function_named(finder->functions, "mi_heap_destroy"),
        (struct patch_shape){.kind = PATCH_RELEASE_HEAP, .call = CALL_MIMALLOC, .block = 1});
    for (size_t p = 0; p < G_N_ELEMENTS(prefixes); p++)
        for (size_t e = 0; e < G_N_ELEMENTS(endings); e++)
            add_rows(finder, prefixes[p], mimalloc_rows, endings[e], CALL_MIMALLOC);
}

static void add_known_allocators(struct finder *finder)
{
    const struct functions *functions = finder->functions;
    add_rows(finder, "", replacement_rows, "", CALL_NONE);
    if (has_jemalloc(functions, ""))
        add_rows(finder, "", jemalloc_rows, "", CALL_JEMALLOC);
    for (size_t i = 0; i < G_N_ELEMENTS(jemalloc_prefixes); i++) {
        if (has_jemalloc(functions, jemalloc_prefixes[i])) {
            add_standard(finder, jemalloc_prefixes[i], CALL_JEMALLOC);
            add_rows(finder, jemalloc_prefixes[i], jemalloc_rows, "", CALL_JEMALLOC);
        }
    }
    add_rows(finder, "", jemalloc_internal_rows, "", CALL_JEMALLOC);
    add_rows(finder, "_rjem_", jemalloc_internal_rows, "", CALL_JEMALLOC);
    if (has_mimalloc(functions))
        add_mimalloc(finder);
    if (has_tcmalloc(functions)) {
        add_standard(finder, "tc_", CALL_TCMALLOC);
        add_rows(finder, "tc_", tcmalloc_rows, "", CALL_TCMALLOC);
    }
    if (has_google_tcmalloc(functions)) {
        add_rows(finder, "", google_tcmalloc_rows, "", CALL_TCMALLOC);
        add_rows(finder, "tcmalloc_size_returning_operator_", size_returning_rows, "",
                 CALL_TCMALLOC);
    }
}

/* `wanted` is as a symbol has it, or as the source does, without parameters. */
static bool is_named(const struct function *function, const char *wanted)
{
    size_t length = strcspn(function->name, ".");
    if (strlen(wanted) == length && strncmp(function->name, wanted, length) == 0)
        return true;
    const char *last_part = strrchr(wanted, ':') ? strrchr(wanted, ':') + 1 : wanted;
    if (!is_mangled(function->name) || !strstr(function->name, last_part))
        return false;
    g_autofree char *readable = readable_name(function->name);
    readable[strcspn(readable, "(")] = '\0';
    return g_str_equal(readable, wanted);
}

/* Such a copy takes other arguments, and callers go to it directly. */
static bool check_is_no_clone(const struct function *function, GError **error)
{
    if (!strstr(function->name, ".constprop") && !strstr(function->name, ".isra"))
        return true;
    return fail(error,
                "the compiler has made a copy, %s, with other arguments; declare the function "
                "with __attribute__((noipa))",
                function->name);
}

static bool add_by_name(struct finder *finder, struct pool_function *wanted, GError **error)
{
    const GPtrArray *all = finder->functions->all;
    FOR_EACH_POINTER (const struct function, function, all) {
        if (!is_named(function, wanted->name) || strstr(function->name, ".cold") ||
            strstr(function->name, ".part"))
            continue;
        wanted->was_found = true;
        if (!check_is_no_clone(function, error))
            return false;
        add(finder, function, wanted->shape);
    }
    return true;
}

static bool check_own_malloc_has_no_clones(const struct functions *functions, GError **error)
{
    static const char *const endings[] = {".constprop.0", ".isra.0"};
    for (size_t i = 0; i < STANDARD_SHAPE_COUNT; i++) {
        for (size_t e = 0; e < G_N_ELEMENTS(endings); e++) {
            const struct function *clone =
                named(functions, "", standard_shapes[i].name, endings[e]);
            if (clone)
                return check_is_no_clone(clone, error);
        }
    }
    return true;
}

GArray *patch_sites_find(const struct functions *functions, GArray *pools, GError **error)
{
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct patch_site));
    struct finder finder = {functions, sites};
    if (has_malloc(functions))
        add_standard(&finder, "", CALL_NONE);
    if (has_malloc(functions) || has_known_allocator(functions))
        add_operators(&finder);
    if (has_known_allocator(functions))
        add_known_allocators(&finder);
    else if (has_malloc(functions) && !check_own_malloc_has_no_clones(functions, error))
        return NULL;
    for (guint i = 0; pools && i < pools->len; i++)
        if (!add_by_name(&finder, &g_array_index(pools, struct pool_function, i), error))
            return NULL;
    return g_steal_pointer(&sites);
}
