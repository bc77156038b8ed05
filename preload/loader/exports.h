/* Takes back names that this library exports, so that the loader binds them as it would without it.
 */
#pragma once

/* Later look-ups pass over this library's definition. If its symbol table cannot be made writable,
 * nothing changes. */
void exports_hide(const char *name);
