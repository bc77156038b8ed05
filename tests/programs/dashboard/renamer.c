/* For each number on stdin, serves that many requests, and then says "done". It names its thread
 * after each. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    long served = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long count = strtol(line, NULL, 10); count > 0; count--) {
            char name[32];
            snprintf(name, sizeof name, "request-%ld", ++served);
            pthread_setname_np(pthread_self(), name);
        }
        puts("done");
        fflush(stdout);
    }
    return 0;
}
