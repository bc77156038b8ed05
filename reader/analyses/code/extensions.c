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

/* The library cannot implement another crate's trait, nor convert another's type to a plain one of
 * its own. */
static bool implements_for_other_crate(const char *name)
{
    static const char conversion[] = "core::convert::From<";
    const char *trait = trait_of(name);
    if (trait && g_str_has_prefix(trait, conversion) && strchr(name + 1, '<') > trait)
        trait += strlen(conversion);
    return trait && starts_with_other_crate(trait);
}

bool code_extends_standard_library(const struct code *code)
{
    if (code->place.location.file)
        return !is_librarys_file(code->place.location.file);
    /* None of the library's own hashes allocates. */
    return g_str_equal(code->short_name, "std::hash::operator()") ||
           implements_for_other_crate(code->name);
}
