/* The page, as one HTML document that needs nothing else. */
#pragma once

#include "reader/base/error.h"
#include "reader/base/output.h"

/* False, saying what to install, if tracereader was built without dygraphs. */
bool page_is_available(GError **error);

/* Adds a snapshot to the `data` of a file: that of the process with this key, or with NULL that of
 * the whole. */
void page_embed(GString *data, const char *key, GBytes *snapshot);

/* With `data`, the page shows that, and may not connect anywhere. With NULL, it asks the server
 * that it came from. */
void page_write(struct output *out, const GString *data);
