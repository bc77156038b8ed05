/* Text from a traced program, made fit for a terminal. The caller frees every result. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* `raw` as valid UTF-8 on one line that cannot steer a terminal: control characters, marks that
 * reorder text and bytes that are not UTF-8 are spelt out, as in `\n`, `\x1b` and `\u202e`. */
char *text_safe(const char *raw);

/* The columns that safe text takes. */
size_t text_width(const char *safe);

/* Safe text cut to `columns`, with "..." in place of its end or of its middle. */
char *text_cut_end(const char *safe, size_t columns);
char *text_cut_middle(const char *safe, size_t columns);

/* `word`, quoted if a shell would need that. Not yet safe. */
char *text_shell_word(const char *word);

/* The safe text of the words as a shell would take them. `words` ends with NULL. */
char *text_command_line(char *const *words);

/* The same, with the program named without its folder. */
char *text_short_command_line(char *const *words);

/* In lower case, as ids are shown. */
char *bytes_as_hex(const uint8_t *bytes, size_t size);

/* What follows the last slash. Points into `path`. */
const char *path_last_component(const char *path);

/* By the locale's variables, whether or not that locale is installed. */
bool locale_asks_for_utf8(void);
