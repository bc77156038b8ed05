/* Why a program ignores LD_PRELOAD. */
#pragma once

/* Looks at the file, or at its interpreter if it is a script. Returns a static string that
 * completes "was not traced: ", or NULL if the file shows no cause. */
const char *untraceable_reason(const char *path);
