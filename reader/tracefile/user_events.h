/* The name and the payload of each of a program's own events, which are in SECTION_USER_EVENTS. */
#pragma once

#include "reader/model/payload.h"
#include "reader/tracefile/bytes.h"
#include "reader/tracefile/file_ids.h"

/* Moves them from the event to the section. What is left of the event is stored as generic. */
void user_event_encode(struct byte_buffer *section, struct event *event);

/* Gives the event its name and its payload, which is added to `payloads`. False if either is
 * invalid. */
bool user_event_decode(struct byte_cursor *section, const struct file_ids *ids, struct event *event,
                       GPtrArray *payloads);
