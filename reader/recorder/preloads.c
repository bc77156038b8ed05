#include "reader/recorder/preloads.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/recorder/library_path.h"
#include "reader/sources/untraceable.h"

static const struct allocator {
    const char *name, *package;
    const char *sonames[4];
} allocators[] = {
    {"jemalloc", "libjemalloc2", {"libjemalloc.so.2", "libjemalloc.so"}},
    {"mimalloc", "libmimalloc-dev", {"libmimalloc.so.3", "libmimalloc.so.2", "libmimalloc.so"}},
    {"tcmalloc",
     "libtcmalloc-minimal4",
     {"libtcmalloc_minimal.so.4", "libtcmalloc.so.4", "libtcmalloc_minimal.so"}},
};

/* The loader's list of what it would load, a library a line. It runs none of the program's code. */
static char *list_libraries(const char *executable, const char *preloaded)
{
    Dl_info loader;
    /* The loader can crash when it is asked about a static program. */
    if (!executable || untraceable_reason(executable) ||
        !dladdr((void *)getauxval(AT_BASE), &loader))
        return g_strdup("");
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preloaded, true);
    const char *argv[] = {loader.dli_fname, "--list", executable, NULL};
    char *list = NULL;
    g_autofree char *complaints = NULL;
    g_spawn_sync(NULL, (char **)argv, environment, G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL,
                 &list, &complaints, NULL, NULL);
    return list ? list : g_strdup("");
}

static bool can_be_preloaded(const char *library)
{
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *list = list_libraries(executable, library);
    g_autofree char *entry = g_strdup_printf("\t%s ", library);
    return strstr(list, entry);
}

static char *find_known_allocator(const struct allocator *allocator, GError **error)
{
    for (const char *const *soname = allocator->sonames; *soname; soname++)
        if (can_be_preloaded(*soname))
            return g_strdup(*soname);
    fail(error, "%s is not installed (Debian has it in %s): install it, or give its path",
         allocator->name, allocator->package);
    return NULL;
}

static char *find_allocator(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++)
        if (g_ascii_strcasecmp(name, allocators[i].name) == 0)
            return find_known_allocator(&allocators[i], error);

    if (access(name, R_OK) != 0) {
        fail(error, "the allocator '%s' is not jemalloc, mimalloc, tcmalloc or a readable file",
             name);
        return NULL;
    }
    g_autofree char *absolute = g_canonicalize_filename(name, NULL);
    g_autofree char *path = preloadable_path(absolute, error);
    if (path && !can_be_preloaded(path)) {
        fail(error, "the allocator '%s' is not a shared library that can be loaded here", name);
        return NULL;
    }
    return g_steal_pointer(&path);
}

static bool lists_library(const char *list, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("(^|[\\s/:])lib%s[^\\s/:]*($|[\\s:])", name);
    return g_regex_match_simple(pattern, list, 0, 0);
}

static void append_library(GString *libraries, const char *library)
{
    if (library && *library)
        g_string_append_printf(libraries, "%s%s", libraries->len ? ":" : "", library);
}

static void append_companions(GString *libraries, const char *list)
{
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        g_autofree char *name = g_strdup_printf("libtrace-%s.so", allocators[i].name);
        g_autofree char *companion = lists_library(list, allocators[i].name) && !strstr(list, name)
                                         ? own_library_path(name, NULL)
                                         : NULL;
        append_library(libraries, companion);
    }
}

/* libtrace.so asks for this too, but a program's own default options replace its. */
static char **let_sanitizer_come_second(char **environment)
{
    const char *given = g_environ_getenv(environment, "ASAN_OPTIONS");
    g_autofree char *options = g_strjoin(":", "verify_asan_link_order=0", given, NULL);
    return g_environ_setenv(environment, "ASAN_OPTIONS", options, true);
}

char **preloads_add(char **environment, const char *program, const char *allocator, GError **error)
{
    g_autofree char *shim = library_path(error);
    g_autofree char *chosen = shim && allocator ? find_allocator(allocator, error) : NULL;
    if (!shim || (allocator && !chosen)) {
        g_strfreev(environment);
        return NULL;
    }
    g_autoptr(GString) others = g_string_new(chosen);
    append_library(others, g_environ_getenv(environment, "LD_PRELOAD"));

    /* A script has no list, but its interpreter gets the other preloaded libraries. */
    g_autofree char *path = g_find_program_in_path(program);
    g_autofree char *linked = list_libraries(path, others->str);
    g_autofree char *list = g_strconcat(linked, others->str, NULL);

    g_autoptr(GString) libraries = g_string_new(shim);
    append_companions(libraries, list);
    append_library(libraries, others->str);
    if (lists_library(list, "asan"))
        environment = let_sanitizer_come_second(environment);
    /* As under Valgrind. Before GLib 2.76, its pool would keep lost objects reachable. */
    environment = g_environ_setenv(environment, "G_SLICE", "always-malloc", false);
    return g_environ_setenv(environment, "LD_PRELOAD", libraries->str, true);
}
