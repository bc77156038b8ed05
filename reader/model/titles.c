#include "reader/model/titles.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "ringbuf/format/layout.h"

enum {
    SHORTEST_ARGUMENT = 3,    /* or "worker 1" would repeat one by chance */
    SHORTEST_WITHIN_WORD = 6, /* or "runtime" would repeat "run" */
};

static bool has_argument_as_word(const char *name, const char *arguments)
{
    g_auto(GStrv) words = g_strsplit(name, " ", -1);
    for (size_t i = 1; words[0] && words[i]; i++)
        if (strlen(words[i]) >= SHORTEST_ARGUMENT && strstr(arguments, words[i]))
            return true;
    return false;
}

/* All of it, or as much as the kernel has left of it. */
static bool has_value_at(const char *name, size_t at, const char *value)
{
    size_t length = strlen(value);
    if (strlen(name) == RING_THREAD_NAME_SIZE - 1)
        length = MIN(length, strlen(name + at));
    if (length < SHORTEST_ARGUMENT || strncmp(name + at, value, length) != 0)
        return false;
    return length >= SHORTEST_WITHIN_WORD ||
           ((!at || !g_ascii_isalnum(name[at - 1])) && !g_ascii_isalnum(name[at + length]));
}

size_t length_without_arguments(const char *name, const char *command_line)
{
    const char *arguments = strchr(command_line, ' ');
    if (!arguments)
        return strlen(name);
    size_t length = has_argument_as_word(name, arguments) ? strcspn(name, " ") : strlen(name);
    /* Such signs part the values in an option or a URL. */
    g_auto(GStrv) parts = g_strsplit_set(arguments, " =:@,;&?", -1);
    for (char **part = parts; *part; part++) {
        if (g_str_has_prefix(*part, "--"))
            continue;
        const char *value = *part + (**part == '-' ? strnlen(*part, strlen("-p")) : 0);
        for (size_t at = 0; at < length; at++)
            if (has_value_at(name, at, value))
                length = at;
    }
    return length;
}
