/* What goes around any call that forks. */
#pragma once

#include <stdbool.h>

void process_before_fork(void);

/* A child starts tracing at once, before it can drop its privileges. */
void process_after_fork(bool is_child);
