#include "reader/commands/options.h"

#include <getopt.h>
#include <string.h>

#include "reader/base/containers.h"
#include "reader/commands/suggestion.h"

/* getopt_long() returns 1 for an operand, and for a long option the number that we gave it. */
enum { OPERAND = 1, FIRST_LONG_OPTION = 256 };

/* The tables in the forms that getopt_long() takes. */
struct parser {
    GPtrArray *specs; /* struct option_spec */
    GArray *long_options;
    GString *letters;
};

const char *const switch_values[] = {"0", "1", NULL};

static GSList *options_given;

const struct option_spec *first_option_given(const struct option_group *group)
{
    for (const struct option_spec *spec = group->options; spec->name; spec++)
        if (g_slist_find(options_given, spec))
            return spec;
    return NULL;
}

static void add_option(struct parser *parser, const struct option_spec *spec)
{
    /* Of two options with one name or letter, the second could never be given. */
    FOR_EACH_POINTER (const struct option_spec, other, parser->specs) {
        g_assert(!g_str_equal(other->name, spec->name));
        g_assert(!spec->letter || other->letter != spec->letter);
    }
    struct option option = {
        .name = spec->name,
        .has_arg = spec->value_name ? required_argument
                   : spec->choices  ? optional_argument
                                    : no_argument,
        .val = FIRST_LONG_OPTION + (int)parser->specs->len,
    };
    g_array_append_val(parser->long_options, option);
    g_ptr_array_add(parser->specs, (void *)spec);
    if (spec->letter)
        g_string_append_printf(parser->letters, "%c%s", spec->letter, spec->value_name ? ":" : "");
}

static const struct option_spec *find_spec(const struct parser *parser, int code)
{
    for (unsigned i = 0; code && i < parser->specs->len; i++) {
        const struct option_spec *spec = g_ptr_array_index(parser->specs, i);
        if (code == spec->letter || code == FIRST_LONG_OPTION + (int)i)
            return spec;
    }
    return NULL;
}

static bool fail_unknown_option(const struct parser *parser, const char *word, GError **error)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    FOR_EACH_POINTER (const struct option_spec, spec, parser->specs)
        suggestion_consider(&suggestion, spec->name);
    if (suggestion.best)
        return fail(error, "unknown option '%s'; did you mean '--%s'?", typed, suggestion.best);
    return fail(error, "unknown option '%s'", typed);
}

/* getopt_long() takes a value that may be left out only after '='. */
static const char *take_value(const struct option_spec *spec, const char *next_word)
{
    if (optarg || !spec->choices || !next_word || !g_strv_contains(spec->choices, next_word))
        return optarg;
    optind++;
    return next_word;
}

/* Acts on what getopt_long() made of the word. */
static bool take_option(const struct parser *parser, int code, char *const *word, GError **error)
{
    bool refused = code == '?' || code == ':';
    const struct option_spec *spec = find_spec(parser, refused ? optopt : code);
    if (!spec)
        return fail_unknown_option(parser, *word, error);
    if (refused && spec->value_name)
        return fail(error, "--%s needs a value: %s", spec->name, spec->value_name);
    if (refused)
        return fail(error, "--%s takes no value", spec->name);
    options_given = g_slist_prepend(options_given, (void *)spec);
    if (spec->parse(spec, take_value(spec, word[1]), error))
        return true;
    g_prefix_error(error, "--%s: ", spec->name);
    return false;
}

static bool take_words(const struct parser *parser, char **words, bool operand_starts_program,
                       struct arguments *arguments, GError **error)
{
    int count = (int)g_strv_length(words);
    char **next_operand = arguments->operands;
    /* Zero makes getopt_long() start afresh: the general options were parsed before. */
    for (optind = 0;;) {
        char **word = &words[MAX(optind, 1)];
        int code = getopt_long(count, words, parser->letters->str,
                               (const struct option *)parser->long_options->data, NULL);
        if (code == -1) {
            arguments->program = *word ? word + 1 : NULL;
            return !*word || word[1] || fail(error, "'--' must be followed by a program to run");
        }
        if (code == OPERAND && operand_starts_program) {
            arguments->program = word;
            return true;
        }
        if (code == OPERAND)
            *next_operand++ = *word;
        else if (!take_option(parser, code, word, error))
            return false;
    }
}

bool options_parse(const struct option_group *const *groups, char **words,
                   bool operand_starts_program, struct arguments *arguments, GError **error)
{
    g_autoptr(GPtrArray) specs = g_ptr_array_new();
    g_autoptr(GArray) long_options = g_array_new(true, true, sizeof(struct option));
    /* "-" keeps the words in order, and ":" leaves the messages to us. */
    g_autoptr(GString) letters = g_string_new("-:");
    struct parser parser = {specs, long_options, letters};
    for (; *groups; groups++)
        for (const struct option_spec *spec = (*groups)->options; spec->name; spec++)
            add_option(&parser, spec);

    *arguments = (struct arguments){.operands = g_new0(char *, g_strv_length(words))};
    return take_words(&parser, words, operand_starts_program, arguments, error);
}
