/* Allocation on a 4 KiB fiber full of junk, on a smallest thread, and from generated code. */
// expect: allocations=3 live_blocks=0
// stack: 1 mark on_fiber
#include "case.h"

#include <limits.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096 };

static KEEP void on_fiber(void)
{
    free(mark());
    NO_TAIL_CALL();
}

static void *on_thread(void *unused)
{
    free(mark());
    return unused;
}

int main(void)
{
    static ucontext_t home, fiber;
    char *pages = mmap(NULL, 4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    free(malloc(1));
    CHECK(!mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE) && !getcontext(&fiber));
    fiber.uc_stack = (stack_t){.ss_sp = memset(pages + PAGE, 0xa5, PAGE), .ss_size = PAGE};
    fiber.uc_link = &home;
    makecontext(&fiber, on_fiber, 0);
    CHECK(!swapcontext(&home, &fiber));

    pthread_attr_t smallest;
    pthread_t thread;
    CHECK(!pthread_attr_init(&smallest) &&
          !pthread_attr_setstacksize(&smallest, PTHREAD_STACK_MIN));
    CHECK(!pthread_create(&thread, &smallest, on_thread, NULL) && !pthread_join(thread, NULL));

#ifdef __x86_64__
    // push %rbp; mov %rsi,%rbp; call *%rdi; pop %rbp; ret
    static const unsigned char stub[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
    char *code = pages + 3 * PAGE;
    CHECK(!mprotect(code, PAGE, PROT_READ | PROT_WRITE));
    memcpy(code, stub, sizeof stub);
    CHECK(!mprotect(code, PAGE, PROT_READ | PROT_EXEC));
    free(((void *(*)(void *(*)(void), void *))code)(mark, pages));
#else
    free(mark());
#endif
}
