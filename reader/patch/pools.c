#include "reader/patch/pools.h"

#include <string.h>

/* Cuts ":N" off a name, which may have C++'s "::" in it. */
static bool take_argument(char *name, unsigned most, uint8_t *number, GError **error)
{
    char *colon = strrchr(name, ':');
    guint64 given = 1;
    if (colon && (colon == name || colon[-1] != ':')) {
        if (!g_ascii_string_to_unsigned(colon + 1, 10, 1, most, &given, NULL))
            return fail(error, "'%s' does not end in an argument's number, from 1 to %u", name,
                        most);
        *colon = '\0';
    }
    *number = (uint8_t)given;
    return *name || fail(error, "a function's name is missing");
}

bool pools_parse(GArray **pools, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", 0);
    guint count = g_strv_length(names);
    if (count < 2 || count > 3)
        return fail(error, "'%s' does not name two or three functions, as in pool_get:2,pool_put:2",
                    text);
    uint8_t numbers[3] = {0};
    for (guint i = 0; i < count; i++)
        if (!take_argument(g_strstrip(names[i]), PATCH_MOST_ARGUMENTS - (i == 2), &numbers[i],
                           error))
            return false;
    const struct patch_shape shapes[] = {
        {PATCH_ACQUIRE, CALL_MALLOC, .size = numbers[0]},
        {PATCH_RELEASE, CALL_FREE, .block = numbers[1]},
        {PATCH_RESIZE, CALL_REALLOC, .block = numbers[2], .size = numbers[2] + 1},
    };
    if (!*pools)
        *pools = g_array_new(false, false, sizeof(struct pool_function));
    for (guint i = 0; i < count; i++) {
        struct pool_function function = {g_strdup(names[i]), shapes[i], false};
        g_array_append_val(*pools, function);
    }
    return true;
}

bool pools_check_found(const GArray *pools, const char *where, GError **error)
{
    for (guint i = 0; pools && i < pools->len; i++) {
        const struct pool_function *function = &g_array_index(pools, struct pool_function, i);
        if (!function->was_found)
            return fail(error, "--pool: there is no function %s in %s", function->name, where);
    }
    return true;
}
