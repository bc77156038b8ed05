/* Allocates when the interpreter's frames are least fit to be read. For hazards.py. */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

void allocate(size_t size)
{
    void *volatile kept = malloc(size);
    free(kept);
}

void allocate_for_ever(void)
{
    for (;;)
        allocate(600);
}

/* A mapping is what a handler can safely ask for. */
static void on_timer(int number)
{
    (void)number;
    munmap(mmap(NULL, 7 << 12, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 7 << 12);
}

void interrupt_every(long microseconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* Call it with the GIL held, so that nothing but the tracer looks. */
void spoil_each_word(void *object, size_t size, void *other)
{
    char *page = mmap(NULL, 2 << 12, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page + (1 << 12), 1 << 12);
    const uintptr_t end = (uintptr_t)page + (1 << 12);
    const uintptr_t wrong[] = {
        0, 8, end, end - 8, end - 41, UINTPTR_MAX, (uintptr_t)object, (uintptr_t)other, 1UL << 40,
    };
    for (volatile uintptr_t *word = object; (char *)word < (char *)object + size; word++) {
        uintptr_t right = *word;
        for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
            *word = wrong[i];
            allocate(7001);
        }
        *word = right;
    }
    munmap(page, 1 << 12);
}
