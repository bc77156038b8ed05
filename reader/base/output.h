/* Where a view writes: a buffer in front of a stream, which remembers its first write error. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { OUTPUT_BUFFER_SIZE = 64 * 1024 };

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_CODE,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_CHOSEN,
};

struct output {
    FILE *file;
    GString *text;    /* where there is no file */
    int error;        /* the errno of the first failed write, after which all is dropped */
    bool colour;      /* only on a terminal, and never with NO_COLOR */
    unsigned columns; /* the width to lay text out for */
    size_t used;
    char buffer[OUTPUT_BUFFER_SIZE];
};

struct output *output_new(FILE *file);

/* Collects text, of which output_take_text() returns what is new. The caller frees that. */
struct output *output_new_in_memory(void);
char *output_take_text(struct output *out);

/* Frees an output in memory, and returns all that it holds. */
GBytes *output_free_to_bytes(struct output *out);

/* Flushes, but leaves the stream open. */
void output_free(struct output *out);

/* The one output for results. The program's `main` flushes it, and reports its error. */
struct output *standard_output(void);

void output_flush(struct output *out);
void output_bytes_flushing(struct output *out, const char *bytes, size_t length);

static inline void output_bytes(struct output *out, const char *bytes, size_t length)
{
    if (G_UNLIKELY(length > OUTPUT_BUFFER_SIZE - out->used)) {
        output_bytes_flushing(out, bytes, length);
        return;
    }
    memcpy(out->buffer + out->used, bytes, length);
    out->used += length;
}

static inline void output_text(struct output *out, const char *text)
{
    output_bytes(out, text, strlen(text));
}

static inline void output_char(struct output *out, char character)
{
    output_bytes(out, &character, 1);
}

void output_unsigned(struct output *out, uint64_t number);
void output_signed(struct output *out, int64_t number);
void output_zero_padded(struct output *out, uint64_t number, unsigned digits);
void output_hex(struct output *out, uint64_t number); /* with "0x" */
void output_spaces(struct output *out, size_t count);
G_GNUC_PRINTF(2, 3) void output_printf(struct output *out, const char *format, ...);

/* Writes a traced program's text as text_safe() gives it. */
void output_safe(struct output *out, const char *raw);

/* Writes safe text that starts at column `indent`, broken between words to fit, and ends the
 * line. Later lines are indented to match. */
void output_wrapped(struct output *out, const char *safe, size_t indent);

/* Sets the style of what follows. Does nothing without colour. */
void output_style(struct output *out, enum style style);
void output_styled(struct output *out, enum style style, const char *safe);
G_GNUC_PRINTF(3, 4)
void output_styled_printf(struct output *out, enum style style, const char *format, ...);

/* If `text` starts with what output_style() writes, sets `style` and returns what follows. */
const char *output_read_style(const char *text, enum style *style);
