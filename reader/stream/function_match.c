#include "reader/stream/function_match.h"

#include <glib.h>
#include <string.h>

#include "reader/symbols/demangle.h"
#include "reader/symbols/short_name.h"

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

static bool has_words(const char *function, const char *words)
{
    size_t length = strlen(words);
    unsigned depth = 0;
    for (const char *at = function; *at; at++) {
        bool at_word_start = at == function || !is_word_character(at[-1]);
        if (!depth && at_word_start && !strncmp(at, words, length) &&
            !is_word_character(at[length]))
            return true;
        if (*at == '(' || *at == '<')
            depth++;
        else if (depth && (*at == ')' || *at == '>'))
            depth--;
    }
    return false;
}

static bool text_matches(const char *function, const char *pattern)
{
    return has_words(function, pattern) ||
           (strpbrk(pattern, "*?") && g_pattern_match_simple(pattern, function));
}

static bool shortened_matches(const char *function, const char *pattern)
{
    if (!strpbrk(function, "<("))
        return false;
    g_autofree char *short_name = function_short_name(function);
    g_autofree char *label = function_label(function);
    return has_words(short_name, pattern) || has_words(label, pattern);
}

bool function_matches(const char *function, const char *pattern)
{
    g_autofree char *readable = readable_name(pattern);
    g_auto(GStrv) alternatives = g_strsplit(function, NAME_ALTERNATIVE, -1);
    for (char **name = alternatives; *name; name++)
        if (text_matches(*name, pattern) || g_str_equal(*name, readable))
            return true;
    return g_str_equal(function, pattern) || shortened_matches(function, pattern);
}
