/* Whether a process's seccomp filters could kill it for what attaching and tracing make it do. */
#pragma once

#include "reader/attach/target.h"

/* Fails if they could, or if that cannot be told. */
bool seccomp_check(struct target *target, GError **error);
