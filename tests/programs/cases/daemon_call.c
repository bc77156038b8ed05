/* daemon() does all that the C library's does, and fails as that does. */
// scenario: detached allocations=1
// scenario: keeping_all allocations=1
// scenario: streams_were_closed allocations=1
// scenario: without_null_device allocations=1
// scenario: fork_fails allocations=1
#include "case.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { REPORT = 20, NOBODY = 65534 };

static int handlers_run;

static void count_handler(void)
{
    handlers_run++;
}

static bool is_null_device(int fd)
{
    struct stat status, null;
    return !fstat(fd, &status) && !stat("/dev/null", &null) && status.st_rdev == null.st_rdev;
}

/* The test waits until the report's descriptor is closed. */
static void report_daemon(int keep_directory, int keep_descriptors)
{
    pid_t caller = getpid(), session = getsid(0);
    CHECK(!pthread_atfork(count_handler, NULL, count_handler));
    errno = 0;
    int result = daemon(keep_directory, keep_descriptors), error = errno;
    free(mark());
    char directory[256];
    dprintf(REPORT,
            "%d %d, forked %d, new session %d, handlers %d, in %s, null %d %d %d, next %d\n",
            result, error, getpid() != caller, getsid(0) != session, handlers_run,
            getcwd(directory, sizeof directory), is_null_device(0), is_null_device(1),
            is_null_device(2), dup(REPORT));
}

__attribute__((constructor)) static void prepare(void)
{
    CHECK(dup2(STDOUT_FILENO, REPORT) == REPORT && !chdir("/usr"));
}

static void detached(void)
{
    report_daemon(0, 0);
}

static void keeping_all(void)
{
    report_daemon(1, 1);
}

static void streams_were_closed(void)
{
    CHECK(!close(STDIN_FILENO) && !close(STDOUT_FILENO));
    report_daemon(1, 0);
}

static void without_null_device(void)
{
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 64}));
    report_daemon(1, 0);
}

static void fork_fails(void)
{
    REQUIRE(geteuid() || !setuid(NOBODY));
    CHECK(!setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}));
    report_daemon(0, 0);
}

RUN_SCENARIO(SCENARIO(detached), SCENARIO(keeping_all), SCENARIO(streams_were_closed),
             SCENARIO(without_null_device), SCENARIO(fork_fails))
