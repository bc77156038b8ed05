#include "reader/stream/script_code.h"

#include <string.h>

#include "reader/base/text.h"
#include "reader/stream/installed_code.h"

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

/* What follows the first of the folders that `path` has, or NULL. */
static const char *after_any(const char *path, const char *const *folders)
{
    for (; *folders; folders++) {
        const char *found = g_strrstr(path, *folders);
        if (found)
            return found + strlen(*folders);
    }
    return NULL;
}

static const char *within_packages(const char *path)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/", "/node_modules/",
                                          NULL};
    return after_any(path, folders);
}

static const char *within_python_library(const char *path)
{
    static const char *const folders[] = {"/lib/python3.", "/lib64/python3.", NULL};
    const char *version = after_any(path, folders);
    const char *slash = version ? strchr(version, '/') : NULL;
    return slash ? slash + 1 : NULL;
}

bool frame_is_of_script(const struct trace *trace, const struct frame *frame)
{
    return frame->kind == FRAME_SCRIPT ||
           (frame->kind == FRAME_GENERATED && frame->module != NO_ID &&
            !g_str_equal(trace_module(trace, frame->module)->path, MODULE_OF_GENERATED_CODE));
}

static enum script_rank rank_of_file(const char *file)
{
    static const char *const built_in[] = {"<frozen ", "node:", NULL};
    /* What a package installs in bin/ only starts it. */
    if (within_packages(file) || (strstr(file, "/bin/") && !strchr(path_last_component(file), '.')))
        return RANK_PACKAGE;
    return within_python_library(file) || has_any_prefix(file, built_in) ? RANK_STANDARD
                                                                         : RANK_USERS;
}

/* As a dataclass has. Other code from a string is the user's, as after `python -c`. */
static bool is_generated_method(const struct location *location)
{
    return g_strcmp0(location->file, "<string>") == 0 && location->function &&
           g_str_has_suffix(location->function, "__");
}

static enum script_rank rank_of_java(const char *name)
{
    static const char *const packages[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
    bool is_method = strchr(name, '.') && g_str_has_suffix(name, ")");
    if (!is_method)
        return RANK_RUNTIME;
    return has_any_prefix(name, packages) ? RANK_STANDARD : RANK_USERS;
}

/* A runtime may well have its debug information, and be installed anywhere. */
static bool is_users_native_code(const struct place *place)
{
    static const char *const runtimes[] = {"python", "libpython", "node",    "libnode", "libjvm",
                                           "libjli", "libjava",   "libffi.", NULL};
    if (!place->module || !place->location.file || module_is_installed(place->module))
        return false;
    const char *path = place->module->path;
    return !has_any_prefix(path_last_component(path), runtimes) && !within_packages(path) &&
           !within_python_library(path);
}

enum script_rank script_rank_of(const struct place *place)
{
    const struct location *location = &place->location;
    const char *runtime = place->module ? place->module->path : "";
    /* V8 lists every function, but not the copy that it makes of its built-in code. */
    if (!location->file && g_str_equal(runtime, MODULE_OF_JAVASCRIPT))
        return RANK_RUNTIME;
    if (place->frame->kind == FRAME_UNKNOWN || place_hides_function(place))
        return RANK_PACKAGE;
    if (place->frame->kind != FRAME_SCRIPT && place->frame->kind != FRAME_GENERATED)
        return is_users_native_code(place) ? RANK_USERS : RANK_RUNTIME;
    if (is_generated_method(location))
        return RANK_STANDARD;
    if (location->file)
        return rank_of_file(location->file);
    /* With -X perf, Python calls each function through a stub that it lists under that name. */
    if (location->function && g_str_has_prefix(location->function, "py::"))
        return RANK_RUNTIME;
    bool is_java = location->function && g_str_equal(runtime, MODULE_OF_JAVA);
    return is_java ? rank_of_java(location->function) : RANK_USERS;
}

const char *script_short_path(const char *path)
{
    const char *installed = within_packages(path);
    if (installed || (installed = within_python_library(path)))
        return installed;
    return path_last_component(path);
}
