/* The steps of the C library's daemon() that follow its fork. */
#pragma once

#include <stdbool.h>

/* Returns 0, or -1 and sets errno. */
int become_daemon(bool keep_directory, bool keep_descriptors);
