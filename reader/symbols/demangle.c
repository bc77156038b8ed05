#include "reader/symbols/demangle.h"

#include <glib.h>
#include <stdlib.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares its own */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* The demangler's stack grows with a C++ name's length, so by default it gives up at 1024 bytes.
 * Templates pass that easily, and a thread's stack has room for more. */
enum { LONGEST_DEMANGLED = 8192 };

#define GLIBC_ALIAS_PREFIX "__GI_"

bool is_mangled(const char *name)
{
    return g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R");
}

/* Other dots stay: Go, OCaml and Rust have them within names. */
static void drop_copy_suffix(char *name)
{
    static const char *const suffixes[] = {"cold", "constprop", "isra",   "llvm",
                                           "part", "lto_priv",  "__uniq", "localalias"};
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
            if (dot == name || !g_str_has_prefix(dot + 1, suffixes[i]))
                continue;
            const char *rest = dot + 1 + strlen(suffixes[i]);
            if (!*rest || (*rest == '.' && g_ascii_isdigit(rest[1]))) {
                *dot = '\0';
                return;
            }
        }
    }
}

/* gfortran writes "__grid_MOD_build", in which only its own marker has capitals. NULL for others.
 */
static char *fortran_procedure(const char *name)
{
    static const char marker[] = "_MOD_";
    const char *end = strstr(name, marker);
    if (!end || !g_str_has_prefix(name, "__") || !g_ascii_islower(name[2]))
        return NULL;
    int length = (int)MIN((size_t)(end - name), strcspn(name, SUBMODULE_MARK)) - 2;
    return g_strdup_printf("%.*s::%s", length, name + 2, end + strlen(marker));
}

char *readable_name(const char *name)
{
    if (g_str_has_prefix(name, GLIBC_ALIAS_PREFIX))
        name += strlen(GLIBC_ALIAS_PREFIX);
    g_autofree char *bare = g_strndup(name, strcspn(name, "@"));
    drop_copy_suffix(bare);
    if (!is_mangled(bare)) {
        char *procedure = fortran_procedure(bare);
        return procedure ? procedure : g_steal_pointer(&bare);
    }

    int options = DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI;
    if (bare[1] == 'Z' && strlen(bare) <= LONGEST_DEMANGLED)
        options |= DMGL_NO_RECURSE_LIMIT;
    char *demangled = cplus_demangle(bare, options);
    return demangled ? demangled : g_steal_pointer(&bare);
}
