/* A large heap of linked blocks: sessions BLOCKS tree|table.
 * They form a binary tree, or the chains of a hash table, and one in a hundred is lost. Ten million
 * take 1 GiB. It prints a line when they are made, and exits at the end of its stdin. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LOST_ONE_IN = 100 };

struct session {
    struct session *left, *right;
    uint64_t data[10];
};

static struct session **table, *tree;
static struct session *volatile lost;
static uint64_t seed = 1;

static uint64_t next_random(void)
{
    return (seed = seed * 6364136223846793005U + 1442695040888963407U) >> 1 | UINT64_C(1) << 62;
}

static struct session *new_session(void)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        exit(1);
    for (size_t i = 0; i < sizeof session->data / sizeof *session->data; i++)
        session->data[i] = next_random();
    return session;
}

static struct session *new_tree(size_t count)
{
    if (!count)
        return NULL;
    struct session *root = new_session();
    /* From one place, or each node would have a stack of its own. */
    for (volatile int side = 0; side < 2; side++)
        *(side ? &root->right : &root->left) = new_tree((count - side) / 2);
    return root;
}

static void fill_table(size_t count)
{
    table = calloc(count, sizeof(void *));
    for (size_t i = 0; table && i < count; i++) {
        struct session *session = new_session(), **bucket = &table[(next_random() >> 20) % count];
        session->left = *bucket;
        *bucket = session;
    }
}

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0) {
        fputs("usage: sessions BLOCKS tree|table\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < count / LOST_ONE_IN; i++)
        lost = new_session();
    lost = NULL;
    if (strcmp(argv[2], "tree") == 0)
        tree = new_tree(count - count / LOST_ONE_IN);
    else
        fill_table(count - count / LOST_ONE_IN);
    puts(tree || table ? "ready" : "failed");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
