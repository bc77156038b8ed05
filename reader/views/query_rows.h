/* A query's result, as a table or as JSON. */
#pragma once

#include "reader/base/output.h"
#include "reader/sql/database.h"

struct row_printer *row_printer_new(struct output *out, bool as_json);

/* With the printer as its state. It holds the first rows back, to find the columns' widths. */
row_taker print_row;

/* Prints what is held back, and frees the printer. Of a query that failed early, nothing shows. */
void row_printer_close(struct row_printer *printer, bool succeeded);
