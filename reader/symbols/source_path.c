#include "reader/symbols/source_path.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool names_folder(const char *part)
{
    return *part && !g_str_equal(part, ".") && !g_str_equal(part, "..");
}

static char *shorten(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (char **part = parts; *part; part++) {
        bool goes_up = g_str_equal(*part, "..");
        if (goes_up && kept->len && names_folder(g_ptr_array_index(kept, kept->len - 1)))
            g_ptr_array_remove_index(kept, kept->len - 1);
        else if (goes_up || names_folder(*part) || part == parts)
            g_ptr_array_add(kept, *part);
    }
    g_ptr_array_add(kept, NULL);
    return g_strjoinv("/", (char **)kept->pdata);
}

char *source_path_without_detours(const char *path)
{
    if (!strstr(path, "/."))
        return g_strdup(path);
    g_autofree char *shortened = shorten(path);
    if (g_path_is_absolute(path) && strstr(path, "/../")) {
        g_autofree char *real = realpath(path, NULL);
        g_autofree char *real_shortened = real ? realpath(shortened, NULL) : NULL;
        if (g_strcmp0(real, real_shortened) != 0)
            return g_steal_pointer(&real);
    }
    return g_steal_pointer(&shortened);
}
