/* Built twice, with the same code but for FRAME, and with lazy binding. */

#ifndef FRAME
#define FRAME 200
#endif

void call_back(void (*callback)(void));
void call_back_while_binding(void (*callback)(void));
void chosen_late(void);

static void (*resolver_callback)(void);

void call_back(void (*callback)(void))
{
    char frame[FRAME];
    __asm__ volatile("" ::"r"(frame) : "memory");
    callback();
    __asm__ volatile("" ::: "memory");
}

static void nothing(void)
{
}

static __attribute__((used)) void (*resolve(void))(void)
{
    resolver_callback();
    return nothing;
}

void chosen_late(void) __attribute__((ifunc("resolve")));

void call_back_while_binding(void (*callback)(void))
{
    resolver_callback = callback;
    chosen_late();
    __asm__ volatile("" ::: "memory");
}
