/* Who may ask the server for what. A page on another site can make a browser send requests to
 * loopback, under that site's own name too, so binding there is not enough. */
#pragma once

#include "reader/base/error.h"

/* Reads the token from `path`, or makes a random one if that is NULL. The caller frees it. */
char *access_token_new(const char *path, GError **error);

/* Takes as long wherever they differ. `given` may be NULL. */
bool access_token_matches(const char *token, const char *given);

/* Whether a Host header, which may be NULL, is an address, localhost or one of `names`: nothing
 * that a stranger's DNS could point here. `names` ends with NULL, or is NULL. */
bool access_allows_host(const char *host, char *const *names);

/* Whether an Origin header is missing, or is that of our own page. */
bool access_allows_origin(const char *origin, const char *host);
