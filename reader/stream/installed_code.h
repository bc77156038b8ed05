/* Tells a distribution's code from the user's. */
#pragma once

#include <glib.h>
#include <string.h>

#include "reader/base/text.h"
#include "reader/model/code.h"

/* Whether it lies where distributions put their programs and libraries. `module` may be NULL. */
static inline bool module_is_installed(const struct module *module)
{
    if (!module)
        return false;
    const char *path =
        module->path + (g_str_has_prefix(module->path, "/usr/") ? strlen("/usr") : 0);
    return g_str_has_prefix(path, "/lib/") || g_str_has_prefix(path, "/lib64/") ||
           g_str_has_prefix(path, "/libexec/") || g_str_has_prefix(path, "/bin/") ||
           g_str_has_prefix(path, "/sbin/");
}

static inline bool module_is_loader(const struct module *module)
{
    const char *name = module ? path_last_component(module->path) : "";
    return g_str_has_prefix(name, "ld-linux") || g_str_has_prefix(name, "ld-2.") ||
           g_str_has_prefix(name, "ld64.so") || g_str_has_prefix(name, "ld.so");
}
