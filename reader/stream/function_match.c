#include "reader/stream/function_match.h"

#include <glib.h>
#include <string.h>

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

bool function_matches(const char *function, const char *pattern)
{
    return has_words(function, pattern) ||
           (strpbrk(pattern, "*?") && g_pattern_match_simple(pattern, function));
}
