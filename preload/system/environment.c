#include "preload/system/environment.h"

#include "preload/system/text.h"

const char *environment_value(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *rest = text_after(*environment, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

bool environment_drops_preload(char *const *environment)
{
    const char *preloaded = environment_value(environment, "LD_PRELOAD");
    return !preloaded || !text_contains(preloaded, "libtrace");
}
