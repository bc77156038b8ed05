#include "reader/analyses/code/extensions.h"

#include <string.h>

/* Where the libraries' headers are installed, and where their sources are built. */
static bool is_librarys_file(const char *file)
{
    static const char *const parts[] = {
        "/c++/",   "/include/g++", "/usr/include/", "libstdc++",      "libsupc++",     "libcxx",
        "/rustc/", "/rust/deps/",  "library/std/",  "library/alloc/", "library/core/", "hashbrown",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strstr(file, parts[i]))
            return true;
    return false;
}

static bool starts_with_other_crate(const char *path)
{
    static const char *const crates[] = {"std", "core", "alloc", "hashbrown", NULL};
    path += strspn(path, "<&");
    path += g_str_has_prefix(path, "mut ") || g_str_has_prefix(path, "dyn ") ? strlen("mut ") : 0;
    g_autofree char *crate = g_strndup(path, strcspn(path, ":<>,([ "));
    return path[strlen(crate)] == ':' && !g_strv_contains(crates, crate);
}

/* What follows " as " in "<Type as Trait>::method", or NULL. */
static const char *trait_of(const char *name)
{
    int depth = 0;
    for (const char *at = name; *at && (at == name || depth); at++) {
        depth += (*at == '<') - (*at == '>' && at > name && at[-1] != '-');
        if (depth == 1 && g_str_has_prefix(at, " as "))
            return at + strlen(" as ");
    }
    return NULL;
}

/* The library cannot implement another crate's trait, nor one of its own for another's type, nor
 * convert or add another's type to a plain one of its own. Its private traits are an exception. */
static bool implements_for_other_crate(const char *name)
{
    const char *trait = trait_of(name);
    if (!trait)
        return *name == '<' && starts_with_other_crate(name);
    if (*trait == '<' || g_str_has_prefix(trait, "alloc::vec::spec_"))
        return false;
    const char *argument = trait + strcspn(trait, "<>");
    bool takes_other = (g_str_has_prefix(trait, "core::convert::From<") ||
                        g_str_has_prefix(trait, "core::ops::")) &&
                       strchr(name + 1, '<') == argument && starts_with_other_crate(argument);
    return starts_with_other_crate(name) || starts_with_other_crate(trait) || takes_other;
}

bool code_extends_standard_library(const struct code *code)
{
    if (code->place.location.file)
        return !is_librarys_file(code->place.location.file);
    /* None of the library's own hashes allocates. */
    return g_str_equal(code->short_name, "std::hash::operator()") ||
           implements_for_other_crate(code->name);
}
