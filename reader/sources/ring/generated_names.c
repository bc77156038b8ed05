#include "reader/sources/ring/generated_names.h"

#include <string.h>

/* Takes ":NUMBER" off the end. 0 if it is not there. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    guint64 number;
    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &number, NULL))
        return 0;
    *colon = '\0';
    return (uint32_t)number;
}

/* Both a function's name, such as "get length", and a path may hold spaces. */
static char *space_before_script(char *text)
{
    static const char *const starts[] = {" /", " file:", " node:"};
    char *first = strrchr(text, ' ');
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        char *found = strstr(text, starts[i]);
        first = found && found < first ? found : first;
    }
    return first;
}

/* V8 writes "JS:*name /path/file.js:LINE:COLUMN", where the mark says which compiler it was. */
static struct location javascript_location(struct trace *trace, const char *name)
{
    static const char *const tags[] = {"JS",     "LazyCompile",         "Function", "Eval",
                                       "Script", "InterpretedFunction", NULL};
    size_t tag_length = strcspn(name, ":");
    g_autofree char *tag = g_strndup(name, tag_length);
    if (!name[tag_length] || !g_strv_contains(tags, tag))
        return (struct location){.function = trace_keep_string(trace, name)};

    const char *marks = name + tag_length + 1;
    g_autofree char *function = g_strdup(marks + strspn(marks, "~^+*'"));
    struct location location = {0};
    char *space = space_before_script(function);
    if (space) {
        *space = '\0';
        char *script = space + 1;
        uint32_t last = cut_number(script);
        uint32_t before = cut_number(script);
        g_autofree char *path = g_filename_from_uri(script, NULL, NULL);
        location.line = before ? before : last;
        location.file = *script ? trace_keep_string(trace, path ? path : script) : NULL;
    }
    location.function = trace_keep_string(trace, *function ? function : "(anonymous)");
    return location;
}

/* The JVM writes a method as "TYPE Class.name(PARAMETERS)". Its stubs have plain words. */
static const char *without_return_type(const char *name)
{
    size_t type_length = strcspn(name, " (");
    const char *rest = name + type_length + 1;
    return name[type_length] == ' ' && rest[strcspn(rest, " (")] == '(' && *rest != '(' ? rest
                                                                                        : name;
}

struct location generated_location(struct trace *trace, const char *runtime, const char *name)
{
    if (g_str_equal(runtime, MODULE_OF_JAVASCRIPT))
        return javascript_location(trace, name);
    bool is_java = g_str_equal(runtime, MODULE_OF_JAVA);
    return (struct location){
        .function = trace_keep_string(trace, is_java ? without_return_type(name) : name)};
}
