/* Has a known answer to each query of docs/sql.md. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

enum { JOBS = 50, JOB_BYTES = 1000, SCRATCH_BLOCKS = 400, SCRATCH_BYTES = 24, LOG_BYTES = 777 };
enum { CACHE_BYTES = 2 << 20, TABLE_BYTES = 1 << 16, NAP_US = 30000 };

static void *jobs[JOBS];
static void *volatile kept[3];

APART void make_job(int index)
{
    jobs[index] = malloc(JOB_BYTES); /* make_job's line */
}

APART void use_scratch(void)
{
    for (int i = 0; i < SCRATCH_BLOCKS; i++)
        free(malloc(SCRATCH_BYTES));
}

APART void serve(void)
{
    libtrace_event request = libtrace_register("request");
    libtrace_event queued = libtrace_register("queued");
    libtrace_begin(request);
    use_scratch();
    for (int i = 0; i < JOBS; i++) {
        make_job(i);
        libtrace_counter(queued, i + 1);
    }
    libtrace_end(request);
}

APART void *finish_jobs(void *unused)
{
    pthread_setname_np(pthread_self(), "work'er\033");
    for (int i = 0; i < JOBS; i++)
        free(jobs[i]); /* finish_jobs's line */
    return unused;
}

APART void hold_cache(void)
{
    kept[0] = malloc(CACHE_BYTES);
    usleep(NAP_US);
    free(kept[0]);
}

APART void open_log(void)
{
    kept[1] = malloc(LOG_BYTES);
    kept[2] = mmap(NULL, TABLE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
    pthread_t worker;
    open_log();
    serve();
    pthread_create(&worker, NULL, finish_jobs, NULL);
    pthread_join(worker, NULL);
    hold_cache();
    return 0;
}
