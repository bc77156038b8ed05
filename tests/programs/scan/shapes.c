/* usage: shapes SHAPE [wait]
 *
 * Heaps whose lost and held blocks are known. With `wait`, it prints a line and reads its stdin to
 * the end before it exits. Sizes tell the blocks apart. */
#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum { SESSIONS = 9000, BUCKETS = 1000, MANY = 50 };

struct node {
    struct node *volatile next, *volatile back;
    void *volatile payload;
};

static bool waits;
struct node **session_cache, *volatile queue_head, *queue_tail;
static void *volatile into_middle, *volatile past_end, *volatile empty_block;
static __thread void *volatile thread_scratch;

/* Takes the pointers that ended calls have left off the stack. */
static APART void scrub_stack(void)
{
    volatile char area[16384];
    for (size_t i = 0; i < sizeof area; i++)
        area[i] = 0;
}

static APART void pause_if_asked(void)
{
    char byte;
    if (waits && write(STDOUT_FILENO, "ready\n", 6) == 6)
        while (read(STDIN_FILENO, &byte, 1) > 0)
            continue;
    waits = false;
}

static APART void *make_text(void)
{
    char *text = calloc(1, 5000);
    *text = 't';
    return text;
}

static APART void lose_owner(void)
{
    struct node *volatile owner = calloc(1, sizeof *owner);
    owner->payload = make_text();
    owner = NULL;
}

static APART struct node *make_child(struct node *parent)
{
    struct node *child = calloc(1, 100);
    child->back = parent;
    return child;
}

static APART void lose_family(void)
{
    void *hole = calloc(1, 100);
    struct node *volatile parent = calloc(1, 200);
    /* The child gets the lower address. */
    hole = realloc(hole, 3000);
    parent->next = make_child(parent);
    free(hole);
    parent = NULL;
}

static APART void lose_ring(void)
{
    struct node *volatile first = NULL, *volatile last = NULL;
    for (int i = 0; i < 3; i++) {
        struct node *node = calloc(1, 40);
        node->next = first;
        first = node;
        last = last ? last : node;
    }
    last->next = first;
    first = last = NULL;
}

/* glibc's pointer to its top chunk then lies in the block's last word. */
static APART void lose_last_block(void)
{
    void *volatile block = calloc(1, 4008);
    (void)block;
    block = NULL;
}

static APART void lose_by_pointing_past(void)
{
    past_end = calloc(1, 72);
    past_end = (char *)past_end + 72;
}

static void lost(void)
{
    lose_owner();
    lose_family();
    lose_ring();
    lose_by_pointing_past();
    into_middle = calloc(1, 777);
    into_middle = (char *)into_middle + 400;
    empty_block = calloc(1, 0);
    lose_last_block();
}

static APART void rehash(void)
{
    session_cache = calloc(1, BUCKETS * sizeof(void *));
}

static APART void add_session(unsigned id)
{
    struct node *session = calloc(1, 64);
    session->next = session_cache[id % BUCKETS];
    session_cache[id % BUCKETS] = session;
}

static APART void enqueue(void)
{
    struct node *node = calloc(1, 48);
    node->back = queue_tail;
    *(queue_tail ? &queue_tail->next : &queue_head) = node;
    queue_tail = node;
}

static APART void borrow(struct node *volatile session)
{
    scrub_stack();
    pause_if_asked();
    exit(session == NULL);
}

static APART void serve(void)
{
    void *volatile request = calloc(1, 33000);
    borrow(session_cache[0]);
    free(request);
}

static void held(void)
{
    rehash();
    for (unsigned id = 0; id < SESSIONS; id++)
        add_session(id);
    for (int i = 0; i < MANY; i++)
        enqueue();
    thread_scratch = calloc(1, 22000);
    void **arena = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    arena[1 << 20] = calloc(1, 11000);
    serve();
}

/* Lost blocks whose pointers remain in freed memory of each kind, for any allocator. */
static APART void stale(void)
{
    static const size_t sizes[] = {48, 600, 5000, 300000};
    static void *volatile tiny[MANY];
    struct node *holders[MANY];
    for (size_t kind = 0; kind < sizeof sizes / sizeof *sizes; kind++) {
        for (int i = 0; i < MANY; i++) {
            holders[i] = calloc(1, sizes[kind]);
            holders[i]->payload = calloc(1, 1000);
        }
        for (int i = 0; i < MANY; i++)
            free(holders[i]);
    }
    for (int i = 0; i < MANY; i++) {
        tiny[i] = calloc(1, 8);
        tiny[i] = i % 2 ? tiny[i] : NULL;
    }
}

static void large(void)
{
    enum { SIZE = 256 << 20, PAGE = 64 << 10 };
    char *block = into_middle = calloc(1, SIZE);
    char *guard = block + PAGE - (uintptr_t)block % PAGE;
    *(void **)guard = NULL;
    mprotect(guard, PAGE, PROT_NONE);
    *(void **)(block + SIZE - sizeof(void *)) = calloc(1, 111);
    void *volatile lost_block = calloc(1, SIZE + 1);
    ((void *volatile *)lost_block)[SIZE / 16] = calloc(1, 222);
    lost_block = NULL;
}

static void *lose_in_thread(void *unused)
{
    thread_scratch = calloc(1, 1001);
    void *volatile local = calloc(1, 2002);
    (void)local;
    return unused;
}

static pthread_barrier_t barrier;

static void *keep_for_ever(void *argument)
{
    (void)argument;
    void *volatile local = calloc(1, 3003);
    pthread_barrier_wait(&barrier);
    while (local)
        pause();
    return NULL;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void await_threads(int count)
{
    for (char line[64] = "";; usleep(1000)) {
        FILE *status = fopen("/proc/self/status", "r");
        while (fgets(line, sizeof line, status) && strncmp(line, "Threads:", 8) != 0)
            continue;
        fclose(status);
        if (strtol(line + 8, NULL, 10) == count)
            return;
    }
}

static void threads(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, keep_for_ever, calloc(1, 4004));
    pthread_barrier_wait(&barrier);
    pthread_create(&thread, NULL, lose_in_thread, NULL);
    pthread_join(thread, NULL);
    await_threads(2);
}

static APART void forget_threads(const pthread_attr_t *attributes)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        if (pthread_create(&thread, attributes, do_nothing, NULL))
            abort();
}

static void unjoined(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_create(&thread, &attributes, do_nothing, NULL);
    pthread_join(thread, NULL);
    forget_threads(&attributes);
    pthread_create(&thread, &attributes, do_nothing, NULL);
    pthread_detach(thread);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_create(&thread, &attributes, do_nothing, NULL);
    await_threads(1);
}

/* The child keeps one block through a block of its parent's. */
static void forked(void)
{
    rehash();
    if (fork() != 0) {
        wait(NULL);
        return;
    }
    add_session(0);
    stale();
    scrub_stack();
    _exit(0);
}

/* Its one pointer to a block is nearly always in the middle of a realloc. */
static void *resize_for_ever(void *unused)
{
    struct node *volatile table = calloc(1, sizeof *table);
    table->payload = calloc(1, 6006);
    pthread_barrier_wait(&barrier);
    for (size_t round = 0; table; round++)
        table = realloc(table, round % 2 ? 100 : 100000);
    return unused;
}

static void resizing(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, resize_for_ever, NULL);
    pthread_barrier_wait(&barrier);
}

/* The C library calls exit itself, while this frame is live. */
static APART void failing(void)
{
    void *volatile local = calloc(1, 7007);
    errx(local ? 0 : 1, "leaving");
}

static void churned(void)
{
    lose_owner();
    for (int i = 0; i < 100000; i++)
        free(calloc(1, 64));
    held();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*make)(void);
    } shapes[] = {{"lost", lost},         {"held", held},       {"stale", stale},
                  {"large", large},       {"threads", threads}, {"unjoined", unjoined},
                  {"resizing", resizing}, {"forked", forked},   {"failing", failing},
                  {"churned", churned}};
    waits = argc > 2;
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].make();
    if (waits)
        scrub_stack();
    pause_if_asked();
    return 0;
}
