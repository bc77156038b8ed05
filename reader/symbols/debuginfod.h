/* Debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

/* Downloads the debug file for a build id, unless it is cached, and returns its path for the caller
 * to free. NULL if no server is set or none has it; `*problem` is set if that deserves a note. */
char *debuginfod_fetch(const char *build_id, const char **problem);
