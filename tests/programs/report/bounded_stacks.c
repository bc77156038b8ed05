/* Nothing grows. 256 stacks hold a block from the start, and come to be among the largest as 100
 * others are freed. */
#include <stdlib.h>
#include <unistd.h>

#include "descend.h"

enum { DEPTH = 8, ROUNDS = 1000, JOBS = 100 };

static void *volatile block;
static void *jobs[JOBS];
static int job_count;

static void load_setting(void)
{
    block = malloc(50000);
}

static void load_job(void)
{
    jobs[job_count++] = malloc(100000);
}

int main(void)
{
    for (unsigned way = 0; way < 1U << DEPTH; way++)
        descend(DEPTH, way, load_setting);
    for (unsigned way = 0; way < JOBS; way++)
        descend(DEPTH, way, load_job);
    for (int round = 0; round < ROUNDS; round++) {
        if (round % (ROUNDS / JOBS) == 0)
            free(jobs[--job_count]);
        free(block = malloc(4096));
        usleep(900);
    }
    return 0;
}
