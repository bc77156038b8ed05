#include "reader/symbols/short_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static const char anonymous[] = "(anonymous namespace)::";

/* The end of the group that the bracket at `open` starts, or of the text. */
static const char *after_brackets(const char *open)
{
    unsigned depth = 0;
    for (const char *at = open; *at; at++) {
        if (strchr("(<[{", *at))
            depth++;
        else if (strchr(")>]}", *at) && at[-1] != '-' && !--depth)
            return at + 1;
    }
    return open + strlen(open);
}

/* The length of the operator's name at `at`, whose brackets and spaces are its own; or 0. */
static size_t operator_length(const char *at, const char *function)
{
    static const char word[] = "operator";
    size_t length = sizeof word - 1;
    if (*at != 'o' || strncmp(at, word, length) != 0 || (at != function && !strchr(": ", at[-1])))
        return 0;
    if (at[length] == ' ')
        return length + strcspn(at + length, "(<");
    if (g_str_has_prefix(at + length, "()"))
        return length + 2;
    size_t signs = strspn(at + length, "<>=!+-*/%&|^~[],");
    return signs ? length + signs : 0;
}

const char *function_name_start(const char *function)
{
    const char *start = function;
    for (const char *at = function; *at && !operator_length(at, function);) {
        if (*at == '(' && !g_str_has_prefix(at, anonymous))
            break;
        if (*at == ' ' && at[1] != '[')
            start = at + 1;
        at = *at == '<' || *at == '(' || *at == '[' || *at == '{' ? after_brackets(at) : at + 1;
    }
    return start;
}

char *function_short_name(const char *function)
{
    const char *start = function_name_start(function);
    GString *name = g_string_new(NULL);
    for (const char *at = start; *at && *at != ' ';) {
        size_t kept = operator_length(at, function);
        /* Rust starts a trait's method with "<Type as Trait>"; a lambda is in braces. */
        if (*at == '{' || (*at == '<' && at == start))
            kept = (size_t)(after_brackets(at) - at);
        if (kept) {
            g_string_append_len(name, at, (gssize)kept);
            at += kept;
        } else if (g_str_has_prefix(at, anonymous)) {
            at += sizeof anonymous - 1;
        } else if (strchr("(<[", *at)) {
            at = after_brackets(at);
            at += g_str_has_prefix(at, " const::") ? strlen(" const") : 0;
        } else {
            g_string_append_c(name, *at++);
        }
    }
    if (!name->len)
        g_string_assign(name, function);
    return g_string_free(name, false);
}
