/* Maps again where it has just unmapped, as a circular buffer or an aligned allocator does. With
 * one thread, nothing else can have taken the range. */
#include "tests/programs/cases/case.h"

#include <sys/mman.h>

enum { SIZE = 4 << 20, ROUNDS = 20000, FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

static char *make_hole(void)
{
    char *hole = mmap(NULL, SIZE, PROT_NONE, FLAGS, -1, 0);
    CHECK(hole != MAP_FAILED && munmap(hole, SIZE) == 0);
    return hole;
}

static void check_is_free(char *hole)
{
    CHECK(mmap(hole, SIZE, PROT_NONE, FLAGS | MAP_FIXED_NOREPLACE, -1, 0) == hole);
    CHECK(munmap(hole, SIZE) == 0);
}

int main(void)
{
    /* The ring grows for the events, and the ledger for the blocks. */
    for (int i = 0; i < ROUNDS; i++) {
        char *hole = make_hole();
        mark();
        check_is_free(hole);
    }
    char *hole = make_hole();
    pid_t child = fork();
    if (child)
        check_exits_cleanly(child);
    check_is_free(hole);
}
