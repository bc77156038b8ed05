#include "reader/stream/function_match.h"

#include <glib.h>
#include <string.h>

#include "reader/symbols/demangle.h"
#include "reader/symbols/short_name.h"

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

/* An operator's name is one word, and so is a list in brackets. */
static const char *after_word(const char *at, const char *function)
{
    size_t length = operator_length(at, function);
    if (length)
        return at + length - (at[length - 1] == ' ');
    if (*at == '(' || *at == '<')
        return after_brackets(at);
    while (is_word_character(at[length]))
        length++;
    return at + MAX(length, 1);
}

/* "operator<" is no part of "operator<<", but a bare "operator" stands for all. */
static bool cuts_operator(const char *start, const char *end, const char *function)
{
    for (const char *at = start; at < end; at = after_word(at, function))
        if (operator_length(at, function) && after_word(at, function) > end)
            return end != at + strlen("operator");
    return false;
}

static bool has_words_at(const char *at, const char *words, const char *function)
{
    size_t length = strlen(words);
    return (at == function || !is_word_character(at[-1])) && !strncmp(at, words, length) &&
           !is_word_character(at[length]) && !cuts_operator(at, at + length, function);
}

static bool has_words(const char *function, const char *words)
{
    /* Other languages have spaces in names, and only C++'s templates have return types. */
    bool is_template = strstr(function, ">(") != NULL;
    const char *name = is_template ? after_return_type(function) : function;
    if (strlen(words) > (size_t)(name - function) && has_words_at(function, words, function))
        return true;
    for (const char *at = name; *at; at = after_word(at, function))
        if (has_words_at(at, words, function))
            return true;
    return false;
}

/* The star of "operator*" is its name. */
static bool has_wildcard(const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        if (*at == '*' || *at == '?')
            return true;
        size_t length = operator_length(at, pattern);
        if (length && at[strlen("operator")] != ' ')
            at += length - 1;
    }
    return false;
}

static bool text_matches(const char *function, const char *pattern)
{
    return has_words(function, pattern) ||
           (has_wildcard(pattern) && g_pattern_match_simple(pattern, function));
}

static bool shortened_matches(const char *function, const char *pattern)
{
    if (!strpbrk(function, "<("))
        return false;
    g_autofree char *short_name = function_short_name(function);
    g_autofree char *label = function_label(function);
    return has_words(short_name, pattern) || has_words(label, pattern);
}

static bool method_matches(const char *owner, const char *owner_end, const char *method,
                           const char *pattern)
{
    g_autofree char *name = g_strdup_printf("%.*s%s", (int)(owner_end - owner), owner, method);
    return text_matches(name, pattern) || shortened_matches(name, pattern);
}

/* Rust writes "<Type as Trait>::f", "<Type>::f" and "module::<impl Trait for Type>::f". Users call
 * those "Type::f" or "Trait::f". */
static bool rust_method_matches(const char *function, const char *pattern)
{
    const char *impl = strstr(function, "::<impl ");
    if (*function != '<' && !impl)
        return false;
    const char *open = *function == '<' ? function : impl + strlen("::");
    const char *method = after_brackets(open);
    if (!g_str_has_prefix(method, "::"))
        return false;
    const char *start = open + (open == function ? strlen("<") : strlen("<impl "));
    const char *end = method - strlen(">"), *joint = start;
    while (joint < end && !g_str_has_prefix(joint, " as ") && !g_str_has_prefix(joint, " for "))
        joint = after_word(joint, function);
    if (joint >= end)
        return method_matches(start, end, method, pattern);
    const char *second = joint + (joint[1] == 'a' ? strlen(" as ") : strlen(" for "));
    return method_matches(start, joint, method, pattern) ||
           method_matches(second, end, method, pattern);
}

bool function_matches(const char *function, const char *pattern)
{
    /* A function of Python's is not called by the one in which it is defined. */
    static const char locals[] = ".<locals>.";
    const char *nested = strstr(pattern, locals) ? NULL : g_strrstr(function, locals);
    if (nested)
        function = nested + strlen(locals);
    g_autofree char *readable = readable_name(pattern);
    g_auto(GStrv) alternatives = g_strsplit(function, NAME_ALTERNATIVE, -1);
    for (char **name = alternatives; *name; name++)
        if (text_matches(*name, pattern) || g_str_equal(*name, readable) ||
            rust_method_matches(*name, pattern))
            return true;
    return g_str_equal(function, pattern) || shortened_matches(function, pattern);
}

bool function_matches_as_fortran(const char *function, const char *file, const char *pattern)
{
    const char *suffix = file ? strrchr(file, '.') : NULL;
    bool is_fortran = suffix && g_ascii_tolower(suffix[1]) == 'f';
    if (!is_fortran && (file || !g_str_has_suffix(function, "_")))
        return false;
    g_autofree char *lower = g_ascii_strdown(pattern, -1);
    g_autofree char *symbol = g_strconcat(lower, "_", NULL);
    return g_str_equal(function, symbol) || (is_fortran && text_matches(function, lower));
}

static char *path_in(const char *pattern)
{
    g_autofree char *readable = readable_name(pattern);
    return function_short_name(readable);
}

bool function_may_match_with_signature(const char *function, const char *pattern)
{
    g_autofree char *short_name = function_short_name(function);
    g_autofree char *path = path_in(pattern);
    return !g_str_equal(path, pattern) && text_matches(short_name, path);
}

static const char *without_scope(const char *path)
{
    const char *name = path;
    for (const char *at = path; *at; at = after_word(at, path))
        if (g_str_has_prefix(at, "::"))
            name = at + strlen("::");
    return name;
}

bool function_own_name_matches(const char *function, const char *pattern)
{
    g_autofree char *short_name = function_short_name(function);
    g_autofree char *path = path_in(pattern);
    return text_matches(without_scope(short_name), without_scope(path));
}
