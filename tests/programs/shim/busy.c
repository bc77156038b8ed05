/* busy PAIRS MIB: allocates and frees, also in threads and a child, and then takes that much. */
#include "tests/programs/cases/case.h"

static void work_in_child(void)
{
    free(mark());
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t wanted = strtoul(argv[2], NULL, 10) << 20;
    mark_and_free((int)strtol(argv[1], NULL, 10));
    for (int i = 0; !wanted && i < 20; i++)
        run_in_thread(mark_once);
    run_in_child(work_in_child);
    CHECK(malloc(wanted));
}
