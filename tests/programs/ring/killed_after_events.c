/* Maps memory and writes events of its own, and is killed before its ring's block has a checksum.
 */
#include <libtrace/events.h>
#include <signal.h>
#include <sys/mman.h>

int main(void)
{
    libtrace_counter(libtrace_register("depth"), 50000000);
    libtrace_counter_add(libtrace_register("total"), 70000000);
    libtrace_task_create(libtrace_task_mint(), "job", "some label");
    if (mmap(NULL, 33000000, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return 1;
    return raise(SIGKILL);
}
