/* The shell of popen and wordexp gets `environ`. To tell its shim of the seccomp filters, that is
 * exchanged for a copy for as long as any thread is within one of them. */
#pragma once

#include <stdbool.h>

/* Returns what shell_environment_take_back() is to be given. */
bool shell_environment_lend(void);

/* What has been assigned meanwhile stays. */
void shell_environment_take_back(bool was_lent);
