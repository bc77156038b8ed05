#include "preload/loader/older_glibc.h"

#include <stdatomic.h>

#include "preload/loader/lookup.h"
#include "preload/system/text.h"
#include "preload/system/warning.h"
#include "ringbuf/system/clock.h"

static const volatile char *glibcs_single_threaded; /* since 2.32 */
static atomic_bool has_second_thread;

/* strerror may allocate, to translate. */
static const char *describe_from_list(int error)
{
    const char *const *list = c_library_symbol("sys_errlist");
    const int *count = c_library_symbol("sys_nerr");
    return list && count && error >= 0 && error < *count ? list[error] : NULL;
}

/* Before 2.31, clock_gettime crashes until the C library's constructor has found the kernel's. */
static void use_kernels_clock(void)
{
    void *function = c_library_symbol("__vdso_clock_gettime");
    function = function ? function : c_library_symbol("__kernel_clock_gettime");
    if (function)
        ring_clock_gettime = function;
}

void older_glibc_resolve(void)
{
    glibcs_single_threaded = c_library_symbol("__libc_single_threaded");
    if (!glibcs_single_threaded)
        use_kernels_clock();
    describe_error = c_library_symbol("strerrordesc_np");
    if (!describe_error)
        describe_error = describe_from_list;
}

bool is_single_threaded(void)
{
    return glibcs_single_threaded ? *glibcs_single_threaded : !has_second_thread;
}

/* In those releases the C library's own threads come from librt and others, through the hook. */
void note_second_thread(void)
{
    has_second_thread = true;
}

struct module_search {
    const char *soname;
    const struct link_map *found;
};

static int compare_soname(struct dl_phdr_info *info, size_t size, void *data)
{
    struct module_search *search = data;
    const struct link_map *module = module_at(info->dlpi_phdr);
    (void)size;
    if (module && text_equals(symbol_table_of(module).soname, search->soname))
        search->found = module;
    return search->found != NULL;
}

const struct link_map *module_loaded_later(const char *soname)
{
    struct module_search search = {soname, NULL};
    dl_iterate_phdr(compare_soname, &search);
    return search.found;
}

void *function_loaded_later(const char *soname, const char *name)
{
    const struct link_map *module = module_loaded_later(soname);
    if (!module)
        return NULL;
    struct symbol_table table = symbol_table_of(module);
    return symbol_table_find(&table, name);
}
