/* Tells a distribution's code from the user's. */
#pragma once

#include <glib.h>
#include <string.h>

#include "reader/base/text.h"
#include "reader/model/code.h"
#include "ringbuf/format/saved_file.h"

/* `module` may be NULL. */
static inline bool module_is_installed(const struct module *module)
{
    return module && ring_path_is_installed(module->path);
}

static inline bool module_is_loader(const struct module *module)
{
    const char *name = module ? path_last_component(module->path) : "";
    return g_str_has_prefix(name, "ld-linux") || g_str_has_prefix(name, "ld-2.") ||
           g_str_has_prefix(name, "ld64.so") || g_str_has_prefix(name, "ld.so");
}
