#include "reader/base/output.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "reader/base/text.h"

enum { DEFAULT_COLUMNS = 100, FEWEST_COLUMNS = 60, MOST_DIGITS = 20 };

static bool wants_colour(int fd)
{
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(fd) && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static unsigned columns_of(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0 || !size.ws_col)
        return DEFAULT_COLUMNS;
    return MAX(size.ws_col, FEWEST_COLUMNS);
}

struct output *output_new(FILE *file)
{
    struct output *out = g_new0(struct output, 1);
    out->file = file;
    out->colour = wants_colour(fileno(file));
    out->columns = columns_of(fileno(file));
    return out;
}

struct output *output_new_in_memory(void)
{
    struct output *out = g_new0(struct output, 1);
    out->text = g_string_new(NULL);
    out->columns = DEFAULT_COLUMNS;
    return out;
}

char *output_take_text(struct output *out)
{
    g_assert(out->text);
    output_flush(out);
    char *text = g_strdup(out->text->str);
    g_string_truncate(out->text, 0);
    return text;
}

GBytes *output_free_to_bytes(struct output *out)
{
    g_assert(out->text);
    output_flush(out);
    GBytes *bytes = g_string_free_to_bytes(out->text);
    g_free(out);
    return bytes;
}

void output_free(struct output *out)
{
    output_flush(out);
    if (out->text)
        g_string_free(out->text, true);
    g_free(out);
}

struct output *standard_output(void)
{
    static struct output *out;
    if (!out)
        out = output_new(stdout);
    return out;
}

/* The first error stays, and what follows it is dropped, so that writers need not check. */
static void write_through(struct output *out, const char *bytes, size_t length)
{
    if (out->text)
        g_string_append_len(out->text, bytes, (gssize)length);
    else if (!out->error &&
             (fwrite(bytes, 1, length, out->file) != length || fflush(out->file) != 0))
        out->error = errno ? errno : EIO;
}

void output_flush(struct output *out)
{
    write_through(out, out->buffer, out->used);
    out->used = 0;
}

void output_bytes_flushing(struct output *out, const char *bytes, size_t length)
{
    output_flush(out);
    if (length > OUTPUT_BUFFER_SIZE) {
        write_through(out, bytes, length);
        return;
    }
    memcpy(out->buffer, bytes, length);
    out->used = length;
}

/* Not printf, which would take most of the time of a dump. Nor is output_hex(). */
void output_zero_padded(struct output *out, uint64_t number, unsigned digits)
{
    char text[MOST_DIGITS];
    size_t start = sizeof text;
    do {
        text[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (start && (number || sizeof text - start < digits));
    output_bytes(out, text + start, sizeof text - start);
}

void output_unsigned(struct output *out, uint64_t number)
{
    output_zero_padded(out, number, 1);
}

void output_signed(struct output *out, int64_t number)
{
    if (number < 0)
        output_char(out, '-');
    output_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void output_hex(struct output *out, uint64_t number)
{
    char text[MOST_DIGITS];
    size_t start = sizeof text;
    do {
        text[--start] = "0123456789abcdef"[number % 16];
        number /= 16;
    } while (number);
    text[--start] = 'x';
    text[--start] = '0';
    output_bytes(out, text + start, sizeof text - start);
}

void output_spaces(struct output *out, size_t count)
{
    while (count--)
        output_char(out, ' ');
}

void output_printf(struct output *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    output_text(out, text);
}

void output_styled_printf(struct output *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    output_styled(out, style, text);
}

void output_safe(struct output *out, const char *raw)
{
    size_t plain = 0;
    while (g_ascii_isprint(raw[plain]))
        plain++;
    output_bytes(out, raw, plain);
    if (raw[plain]) {
        g_autofree char *rest = text_safe(raw + plain);
        output_text(out, rest);
    }
}

void output_wrapped(struct output *out, const char *safe, size_t indent)
{
    g_auto(GStrv) words = g_strsplit(safe, " ", 0);
    size_t column = indent;
    for (char **word = words; *word; word++) {
        size_t width = text_width(*word);
        if (word != words && column + 1 + width > out->columns) {
            output_char(out, '\n');
            output_spaces(out, indent);
            column = indent;
        } else if (word != words) {
            output_char(out, ' ');
            column++;
        }
        output_text(out, *word);
        column += width;
    }
    output_char(out, '\n');
}

static const char *const escapes[] = {
    [STYLE_PLAIN] = "\033[0m",  [STYLE_STRONG] = "\033[1m", [STYLE_FAINT] = "\033[2m",
    [STYLE_CODE] = "\033[36m",  [STYLE_GOOD] = "\033[32m",  [STYLE_WARNING] = "\033[1;33m",
    [STYLE_CHOSEN] = "\033[7m",
};

void output_style(struct output *out, enum style style)
{
    if (out->colour)
        output_text(out, escapes[style]);
}

const char *output_read_style(const char *text, enum style *style)
{
    for (size_t i = 0; *text == '\033' && i < G_N_ELEMENTS(escapes); i++) {
        if (g_str_has_prefix(text, escapes[i])) {
            *style = (enum style)i;
            return text + strlen(escapes[i]);
        }
    }
    return NULL;
}

void output_styled(struct output *out, enum style style, const char *safe)
{
    bool styled = style != STYLE_PLAIN && *safe;
    if (styled)
        output_style(out, style);
    output_text(out, safe);
    if (styled)
        output_style(out, STYLE_PLAIN);
}
