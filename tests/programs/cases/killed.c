/* Everything up to a SIGKILL is in the trace. */
// status: -9
// expect: allocations=1000 live_blocks=1000
// stack: 1000 mark main
#include "case.h"

#include <signal.h>

int main(void)
{
    for (int i = 0; i < 1000; i++)
        mark();
    raise(SIGKILL);
}
