#include "preload/loader/older_glibc.h"

#include "preload/loader/lookup.h"
#include "preload/system/text.h"
#include "preload/system/warning.h"

static const volatile char *glibcs_single_threaded; /* since 2.32 */

/* strerror may allocate, to translate. */
static const char *describe_from_list(int error)
{
    const char *const *list = c_library_symbol("sys_errlist");
    const int *count = c_library_symbol("sys_nerr");
    return list && count && error >= 0 && error < *count ? list[error] : NULL;
}

void older_glibc_resolve(void)
{
    glibcs_single_threaded = c_library_symbol("__libc_single_threaded");
    describe_error = c_library_symbol("strerrordesc_np");
    if (!describe_error)
        describe_error = describe_from_list;
}

bool is_single_threaded(bool has_thread_library)
{
    return glibcs_single_threaded ? *glibcs_single_threaded : !has_thread_library;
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
