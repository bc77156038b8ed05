/* What OCaml's numbers stand for. 5.3 renumbered the phases, and files do not say who wrote them.
 */
#pragma once

#include "reader/sources/ocaml/message.h"

enum numbering { NUMBERING_UNKNOWN, NUMBERING_BEFORE_5_3, NUMBERING_SINCE_5_3 };

/* What a message proves, given the header of the one before it in its ring. */
enum numbering numbering_shown_by(uint64_t header, uint64_t previous_header);

bool phase_depends_on_numbering(unsigned id);

/* The names that OCaml's own library gives; NULL for a number that is newer than this reader.
 * An unknown numbering is taken for the current one. */
const char *phase_name(unsigned id, enum numbering numbering);
const char *counter_name(unsigned id);
const char *lifecycle_name(unsigned id);

const char *histogram_bucket_name(unsigned bucket);
