/* A program that sets its title often gives a thread the start of it as a name. */
#pragma once

#include <stddef.h>

/* How much of a thread's name comes before anything that repeats an argument. */
size_t length_without_arguments(const char *name, const char *command_line);
