#include <stdlib.h>

void plugin_work(void)
{
    free(malloc(7002));
}
