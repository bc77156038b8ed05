#include "reader/base/text.h"

#include <string.h>

static const char ellipsis[] = "...";
enum { ELLIPSIS_WIDTH = sizeof ellipsis - 1 };

static bool steers_terminal(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

static void append_spelt_out(GString *safe, gunichar character)
{
    if (character == '\n')
        g_string_append(safe, "\\n");
    else if (character == '\t')
        g_string_append(safe, "\\t");
    else if (character < 0x80)
        g_string_append_printf(safe, "\\x%02x", character);
    else
        g_string_append_printf(safe, "\\u%04x", character);
}

char *text_safe(const char *raw)
{
    GString *safe = g_string_sized_new(strlen(raw));
    while (*raw) {
        gunichar character = g_utf8_get_char_validated(raw, -1);
        if (!g_unichar_validate(character)) {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*raw++);
            continue;
        }
        if (steers_terminal(character))
            append_spelt_out(safe, character);
        else
            g_string_append_unichar(safe, character);
        raw = g_utf8_next_char(raw);
    }
    return g_string_free(safe, false);
}

static size_t character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    if (g_unichar_iszerowidth(character))
        return 0;
    return g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *safe)
{
    size_t width = 0;
    for (; *safe; safe = g_utf8_next_char(safe))
        width += character_width(safe);
    return width;
}

/* Keeps up to `head` columns at the start and `tail` at the end of text that is wider than both. */
static char *cut(const char *safe, size_t head, size_t tail)
{
    g_assert(text_width(safe) > head + tail); /* so neither loop leaves the text */
    const char *head_end = safe;
    for (; character_width(head_end) <= head; head_end = g_utf8_next_char(head_end))
        head -= character_width(head_end);

    const char *tail_start = safe + strlen(safe);
    while (tail && character_width(g_utf8_prev_char(tail_start)) <= tail) {
        tail_start = g_utf8_prev_char(tail_start);
        tail -= character_width(tail_start);
    }
    return g_strdup_printf("%.*s%s%s", (int)(head_end - safe), safe, ellipsis, tail_start);
}

static size_t room_beside_ellipsis(size_t columns)
{
    return columns > ELLIPSIS_WIDTH ? columns - ELLIPSIS_WIDTH : 0;
}

char *text_cut_end(const char *safe, size_t columns)
{
    if (text_width(safe) <= columns)
        return g_strdup(safe);
    return cut(safe, room_beside_ellipsis(columns), 0);
}

char *text_cut_middle(const char *safe, size_t columns)
{
    if (text_width(safe) <= columns)
        return g_strdup(safe);
    size_t room = room_beside_ellipsis(columns);
    return cut(safe, room - room / 2, room / 2);
}

char *text_shell_word(const char *word)
{
    bool plain = *word && !strpbrk(word, " \t\n\"'`$&|;<>()[]{}*?!#~\\");
    return plain ? g_strdup(word) : g_shell_quote(word);
}

char *text_command_line(char *const *words)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (; *words; words++) {
        g_autofree char *word = text_shell_word(*words);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return text_safe(line->str);
}

char *text_short_command_line(char *const *words)
{
    g_autofree char **copy = g_memdup2(words, (g_strv_length((char **)words) + 1) * sizeof *words);
    if (copy[0])
        copy[0] = (char *)path_last_component(copy[0]);
    return text_command_line(copy);
}

char *bytes_as_hex(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *text = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 15];
    }
    return text;
}

const char *path_last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool locale_asks_for_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *value = g_getenv(variables[i]);
        if (value && *value)
            return strcasestr(value, "utf") != NULL;
    }
    return false;
}
