/* Reads one of the JVM's -XX options from the tables that it exports for debuggers. Options come
 * from the command line, files, variables and embedding programs, and only the JVM knows them all.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

bool module_is_hotspot(const struct link_map *module);

/* False also if this JVM has no such option. It must have started. */
bool hotspot_option_is_on(const struct link_map *module, const char *name);
