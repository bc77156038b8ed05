/* switcher RING COUNT MODE...: switches a ring at random among the modes, as `control` does, but
 * far more often than starting that would allow. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ringbuf/format/mode.h"

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    struct ring_header *header =
        mmap(NULL, RING_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    if (header == MAP_FAILED)
        return 1;
    unsigned seed = 1;
    for (long left = strtol(argv[2], NULL, 10); left > 0;) {
        enum trace_mode mode = strtol(argv[3 + rand_r(&seed) % (argc - 3)], NULL, 10);
        left -= ring_set_mode(header, mode) != mode;
        /* Some changes come within one call of the last. */
        if (rand_r(&seed) % 2)
            usleep(20);
    }
    return 0;
}
