/* The entries of SECTION_RECORDS: a tag, a length, and fields in a fixed order. A reader skips tags
 * and trailing fields that it does not know, and takes missing trailing fields as zero. */
#pragma once

#include "reader/tracefile/bytes.h"
#include "reader/tracefile/format.h"

/* Appends `fields` to `records`, and empties it for the next record. */
void record_add(struct byte_buffer *records, enum record_tag tag, struct byte_buffer *fields);

/* `id` may be NO_ID. */
void field_add_id(struct byte_buffer *fields, uint32_t id);
void field_add_signed(struct byte_buffer *fields, int64_t number);

/* `text` may be NULL, and is cut at MAX_TEXT_BYTES. */
void field_add_text(struct byte_buffer *fields, const char *text);

uint64_t field_take_number(struct byte_cursor *fields);
int64_t field_take_signed(struct byte_cursor *fields);

/* The trace's id out of `ids` (see file_ids.h), or NO_ID. An undefined id is an overrun. */
uint32_t field_take_id(struct byte_cursor *fields, const GArray *ids);

/* May be NULL; the caller frees it. A text past the limit is an overrun. */
char *field_take_text(struct byte_cursor *fields);
