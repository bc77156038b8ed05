/* For each number on stdin, runs that many workers one after another, and says "done". Each leaves
 * a buffer that only libc's pointer to it shows to be libc's. */
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            if (!fork()) {
                FILE *mounts = setmntent("/dev/null", "r");
                getmntent(mounts);
                endmntent(mounts);
                _exit(0);
            }
            wait(NULL);
        }
        puts("done");
        fflush(stdout);
    }
    return 0;
}
