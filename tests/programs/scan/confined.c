/* confined HOW: keeps one block and loses another, and ends at once in a way that HOW names. */
#include "tests/programs/cases/case.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum { LOST = 4008, NOBODY = 65534 };

static void *volatile kept;

static KEEP void scrub_stack(void)
{
    volatile char below[8192];
    for (size_t i = 0; i < sizeof below; i++)
        below[i] = 0;
}

__attribute__((constructor)) static void allocate(void)
{
    kept = malloc(LOST);
    kept = malloc(100);
    scrub_stack();
}

static void as_daemon(void)
{
    CHECK(!daemon(0, 0));
}

static void other_user(void)
{
    REQUIRE(!setuid(NOBODY));
}

static void other_root(void)
{
    REQUIRE(!chroot("/usr/share") && !chdir("/"));
}

static void all_closed(void)
{
    CHECK(!close_range(0, ~0U, 0));
}

static void no_descriptor(void)
{
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}));
}

static void by_syscall(void)
{
    syscall(SYS_exit_group, 0);
}

static void all(void)
{
    as_daemon();
    other_root();
    other_user();
    all_closed();
}

RUN_SCENARIO(SCENARIO(as_daemon), SCENARIO(other_user), SCENARIO(other_root), SCENARIO(all_closed),
             SCENARIO(no_descriptor), SCENARIO(by_syscall), SCENARIO(all))
