/* Failures travel as a GError whose message is one line that names the cause. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets `*error` and returns false. */
G_GNUC_PRINTF(2, 3) bool fail(GError **error, const char *format, ...);

/* The same, with "cannot VERB WHAT: " and what errno says. */
bool fail_to(GError **error, const char *verb, const char *what);
