/* Reads an environment, which may be NULL, without the C library. */
#pragma once

#include <stdbool.h>

/* The value of `name`, or NULL. */
const char *environment_value(char *const *environment, const char *name);

/* Whether a program that is started with it runs without the shim. */
bool environment_drops_preload(char *const *environment);
