#include "reader/commands/options.h"

#include "reader/base/units.h"
#include "reader/commands/suggestion.h"
#include "ringbuf/format/size_text.h"

bool option_flag(const struct option_spec *option, G_GNUC_UNUSED const char *text,
                 G_GNUC_UNUSED GError **error)
{
    *(bool *)option->target = true;
    return true;
}

bool option_text(const struct option_spec *option, const char *text, GError **error)
{
    *(const char **)option->target = text;
    return *text || fail(error, "the value is empty");
}

bool option_texts(const struct option_spec *option, const char *text, GError **error)
{
    char ***texts = option->target;
    size_t count = *texts ? g_strv_length(*texts) : 0;
    *texts = g_renew(char *, *texts, count + 2);
    (*texts)[count] = g_strdup(text);
    (*texts)[count + 1] = NULL;
    return *text || fail(error, "the value is empty");
}

bool parse_choice(const char *const *choices, const char *text, int *index, GError **error)
{
    struct suggestion suggestion = {.typed = text};
    for (int i = 0; choices[i]; i++) {
        if (text_is_word(text, choices[i])) {
            *index = i;
            return true;
        }
        suggestion_consider(&suggestion, choices[i]);
    }
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    if (suggestion.best)
        return fail(error, "'%s' is not one of %s; did you mean '%s'?", text, all, suggestion.best);
    return fail(error, "'%s' is not one of %s", text, all);
}

bool option_choice(const struct option_spec *option, const char *text, GError **error)
{
    return parse_choice(option->choices, text, option->target, error);
}

bool option_size(const struct option_spec *option, const char *text, GError **error)
{
    return size_from_text(text, option->target) ||
           fail(error, "'%s' is not a size, such as 4096, 64K or 1.5G", text);
}

bool option_duration(const struct option_spec *option, const char *text, GError **error)
{
    uint64_t *ns = option->target;
    return (duration_from_text(text, ns) && *ns) ||
           fail(error, "'%s' is not a length of time above zero, such as 10s or 250ms", text);
}

bool option_count(const struct option_spec *option, const char *text, GError **error)
{
    guint64 count;
    if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &count, NULL))
        return fail(error, "'%s' is not a whole number", text);
    *(uint64_t *)option->target = count;
    return true;
}

bool option_pid(const struct option_spec *option, const char *text, GError **error)
{
    guint64 pid;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &pid, NULL))
        return fail(error, "'%s' is not a process id", text);
    *(int *)option->target = (int)pid;
    return true;
}
