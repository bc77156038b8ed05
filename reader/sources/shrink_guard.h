/* Reading a mapped file that has shrunk raises SIGBUS. In a guarded mapping, the missing pages read
 * as zeros instead.
 *
 * The handler is in place only while some mapping is guarded, and passes every other SIGBUS on to
 * whatever the program had arranged. For any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct shrink_guard;

struct shrink_guard *shrink_guard_new(const void *start, size_t size);

/* Call before unmapping. Takes NULL. */
void shrink_guard_free(struct shrink_guard *guard);

/* Whether a page has been found missing. */
bool shrink_guard_has_fired(const struct shrink_guard *guard);
