/* The page, as one HTML document that needs nothing else. */
#pragma once

#include "reader/base/error.h"
#include "reader/base/output.h"

/* False, saying what to install, if tracereader was built without dygraphs. */
bool page_is_available(GError **error);

/* With a `snapshot` from dashboard_write_snapshot(), the page shows that, and may not connect
 * anywhere. With NULL, it asks the server that it came from. */
void page_write(struct output *out, GBytes *snapshot);
