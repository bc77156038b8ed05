/* system(), for a shell that must be told of seccomp filters. The C library's would have to be lent
 * an `environ` for as long as the command runs, in which time other threads may resize theirs. */
#pragma once

int run_shell_command(const char *command);
