#include "reader/server/access.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "reader/model/payload.h"

enum { RANDOM_BYTES = 16, SHORTEST_TOKEN = 16, LONGEST_TOKEN = 128 };

/* GLib's random numbers can be predicted. */
static char *random_token(GError **error)
{
    unsigned char bytes[RANDOM_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes) {
        fail(error, "cannot make a token: %s", g_strerror(errno));
        return NULL;
    }
    return bytes_as_hex(bytes, sizeof bytes);
}

char *access_token_new(const char *path, GError **error)
{
    if (!path)
        return random_token(error);
    g_autofree char *token = NULL;
    if (!g_file_get_contents(path, &token, NULL, error))
        return NULL;
    size_t length = strlen(g_strstrip(token));
    if (length >= SHORTEST_TOKEN && length <= LONGEST_TOKEN &&
        strspn(token, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_") == length)
        return g_steal_pointer(&token);
    fail(error, "%s must hold a token of %d to %d letters, digits, '-' or '_'", path,
         SHORTEST_TOKEN, LONGEST_TOKEN);
    return NULL;
}

bool access_token_matches(const char *token, const char *given)
{
    size_t length = strlen(token);
    if (!given || strlen(given) != length)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(token[i] ^ given[i]);
    return difference == 0;
}

/* Any port will do, since a tunnel may change it. */
static char *name_without_port(const char *host)
{
    if (host[0] == '[')
        return g_strndup(host + 1, strcspn(host + 1, "]"));
    return g_strndup(host, strcspn(host, ":"));
}

bool access_allows_host(const char *host, char *const *names)
{
    if (!host)
        return false;
    g_autofree char *name = name_without_port(host);
    for (; names && *names; names++)
        if (g_ascii_strcasecmp(name, *names) == 0)
            return true;
    return g_hostname_is_ip_address(name) || g_ascii_strcasecmp(name, "localhost") == 0;
}

bool access_allows_origin(const char *origin, const char *host)
{
    if (!origin)
        return true;
    const char *scheme_end = strstr(origin, "://");
    return scheme_end && g_ascii_strcasecmp(scheme_end + strlen("://"), host) == 0;
}
