/* The parts that pages of text share. */
#pragma once

#include "reader/base/output.h"

/* A blank line and a title, with "(3 of 20 things)" if not all are shown. `things` starts with a
 * space, or is empty. */
void print_heading(struct output *out, const char *title, size_t shown, size_t count,
                   const char *things);

/* Makes raw text safe, and wraps it. */
void print_sentence(struct output *out, const char *raw, size_t indent);

/* Each sentence of raw text, indented and wrapped. */
void print_sentences(struct output *out, const GPtrArray *sentences);
