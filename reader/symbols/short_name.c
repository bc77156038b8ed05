#include "reader/symbols/short_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_ARGUMENTS = 36 };

static const char anonymous[] = "(anonymous namespace)::";

size_t operator_length(const char *at, const char *function)
{
    /* Longest first. Template arguments may follow at once, as in "operator+<char>". */
    static const char *const signs[] = {
        "->*", "<=>", "<<=", ">>=", "()", "[]", "->", "<<", ">>", "<=", ">=", "==", "!=",
        "&&",  "||",  "++",  "--",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<",
        ">",   "=",   "!",   "+",   "-",  "*",  "/",  "%",  "&",  "|",  "^",  "~",  ","};
    static const char word[] = "operator";
    size_t length = sizeof word - 1;
    if (*at != 'o' || strncmp(at, word, length) != 0 || (at != function && !strchr(": ", at[-1])))
        return 0;
    if (at[length] == ' ' || at[length] == '"')
        return length + strcspn(at + length, "(<");
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (g_str_has_prefix(at + length, signs[i])) {
            length += strlen(signs[i]);
            return length + g_str_has_prefix(at + length, " <"); /* "operator<< <char>" */
        }
    }
    return 0;
}

/* As in "enable_if<(2)<(9), int>", but not in "operator()<(char)65>". */
static bool is_comparison(const char *sign, const char *open)
{
    const char *start = sign - (sign > open && sign[-1] == '<');
    return start > open + 1 && start[-1] == ')' && start[-2] != '(';
}

/* Rust's older mangling turns " -> " into " .> ". `at` is within brackets. */
static bool ends_arrow(const char *at)
{
    return at[-1] == '-' || (at[-1] == '.' && at[-2] == ' ');
}

const char *after_brackets(const char *open)
{
    /* Within parentheses, "<" and ">" may be comparisons. */
    unsigned angles = 0, others = 0;
    for (const char *at = open; *at; at++) {
        size_t skipped = operator_length(at, open);
        if (skipped)
            at += skipped - 1;
        else if (strchr("([{", *at))
            others++;
        else if (strchr(")]}", *at))
            others -= others != 0;
        else if (!others && *at == '<' && !is_comparison(at, open))
            angles++;
        else if (!others && *at == '>' && !ends_arrow(at))
            angles -= angles != 0;
        if (!angles && !others)
            return at + 1;
    }
    return open + strlen(open);
}

/* A result that points to a function or an array is written around the name, as in
 * "void (*f<int>())(int)" and "int (A::*f<int>())()". Returns what follows the "*", or NULL. */
static const char *after_declarator(const char *open, const char *function)
{
    if (*open != '(' || open == function || !strchr(" *&", open[-1]))
        return NULL;
    const char *at = open + 1;
    while (*at && !strchr("*&), ", *at))
        at = strchr("(<", *at) ? after_brackets(at) : at + 1;
    bool is_pointer = (*at == '*' || *at == '&') && (at == open + 1 || at[-1] == ':');
    at += strspn(at, "*&");
    return is_pointer && *at != ')' ? at : NULL;
}

const char *after_return_type(const char *function)
{
    const char *start = function;
    for (const char *at = function; *at && !operator_length(at, function);) {
        if (g_str_has_prefix(at, "decltype (") || g_str_has_prefix(at, "decltype(")) {
            at = after_brackets(strchr(at, '('));
            continue;
        }
        if (after_declarator(at, function)) {
            start = at = after_declarator(at, function);
            continue;
        }
        if (*at == '(' && !g_str_has_prefix(at, anonymous))
            break;
        if (*at == ' ' && at[1] != '[')
            start = at + 1;
        at = strchr("(<[{", *at) ? after_brackets(at) : at + 1;
    }
    return start;
}

static bool is_default_argument(const char *at)
{
    static const char *const defaults[] = {", std::allocator<",      ", std::char_traits<",
                                           ", std::default_delete<", ", std::equal_to<",
                                           ", std::hash<",           ", std::less<"};
    for (size_t i = 0; *at == ',' && i < G_N_ELEMENTS(defaults); i++)
        if (g_str_has_prefix(at, defaults[i]))
            return true;
    return false;
}

/* Appends the template arguments from the bracket at `open` up to `end`. */
static void append_arguments(GString *name, const char *open, const char *end)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (const char *at = open; at < end;) {
        if (is_default_argument(at))
            at = after_brackets(strchr(at, '<'));
        else if (g_str_has_prefix(at, " >"))
            at++;
        else
            g_string_append_c(list, *at++);
    }
    g_string_replace(list, anonymous, "", 0);
    g_string_replace(list, "std::__cxx11::", "std::", 0);
    g_string_replace(list, "std::__1::", "std::", 0);
    g_string_replace(list, "std::basic_string<char>", "std::string", 0);
    if (list->len <= LONGEST_ARGUMENTS) {
        g_string_append(name, list->str);
        return;
    }
    /* Whole words of the first argument, without its own arguments. */
    size_t kept = 1 + strcspn(list->str + 1, "<({[,>");
    g_string_append_len(name, list->str, kept <= LONGEST_ARGUMENTS ? (gssize)kept : 1);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_MD5, list->str, -1);
    g_string_append_printf(name, "...#%.4s>", hash);
}

/* Rust names a method "<Type as Trait>::f" or "path::<impl Type>::f"; a lambda is in braces. */
static bool is_scope_in_brackets(const char *at, const char *start)
{
    return *at == '{' || (*at == '<' && (at == start || g_str_has_prefix(at, "<impl ")));
}

/* Passes over those of a method that is a scope, as in "f() const &::{lambda()#1}". */
static const char *after_qualifiers(const char *start)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    const char *at = start;
    for (size_t i = 0; i < G_N_ELEMENTS(qualifiers); i++)
        if (g_str_has_prefix(at, qualifiers[i]))
            at += strlen(qualifiers[i]);
    return g_str_has_prefix(at, "::") ? at : start;
}

static char *shorten_one(const char *function, bool with_arguments)
{
    /* "TLS init function for x" would be left with the variable's name. */
    if (g_str_has_prefix(function, "TLS "))
        return g_strdup(function);
    const char *start = after_return_type(function);
    GString *name = g_string_new(NULL);
    for (const char *at = start; *at && *at != ' ' && *at != ')';) {
        size_t kept = is_scope_in_brackets(at, start) ? (size_t)(after_brackets(at) - at)
                                                      : operator_length(at, function);
        if (kept) {
            g_string_append_len(name, at, (gssize)kept);
            at += kept;
        } else if (g_str_has_prefix(at, anonymous)) {
            at += sizeof anonymous - 1;
        } else if (g_str_has_prefix(at, "::<") && !is_scope_in_brackets(at + 2, start)) {
            at += 2; /* Rust's "f::<T>" */
        } else if (strchr("(<[", *at)) {
            const char *end = after_brackets(at);
            if (*at == '<' && with_arguments)
                append_arguments(name, at, end);
            at = after_qualifiers(end);
        } else {
            g_string_append_c(name, *at++);
        }
    }
    /* Words that are no declaration, such as "[inlined code]", stay as they are. */
    if (!name->len)
        g_string_assign(name, function);
    return g_strchomp(g_string_free(name, false));
}

static char *shorten(const char *function, bool with_arguments)
{
    g_auto(GStrv) alternatives = g_strsplit(function, NAME_ALTERNATIVE, -1);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (char **alternative = alternatives; *alternative; alternative++) {
        g_autofree char *name = shorten_one(*alternative, with_arguments);
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_add(names, NULL);
    return g_strjoinv(NAME_ALTERNATIVE, (char **)names->pdata);
}

char *function_short_name(const char *function)
{
    return shorten(function, false);
}

char *function_label(const char *function)
{
    return shorten(function, true);
}
