// Functions that only their scope or template arguments tell apart. Each has a size of its own.
#include <cstdlib>
#include <vector>

#define INLINED __attribute__((always_inline))
#define KEPT __attribute__((noinline))

static void *volatile kept;
static volatile size_t table_size = 7005;

namespace
{
struct Cache {
    INLINED void insert()
    {
        kept = malloc(7001);
    }
};

struct Queue {
    INLINED void insert()
    {
        kept = malloc(7002);
    }
};
} // namespace

struct Mesh {
    char bytes[7003];
};

struct Tag {
    char bytes[7004];
};

template <class Item> struct Store {
    KEPT void add()
    {
        kept = malloc(sizeof(Item));
    }
};

KEPT void load_table(std::vector<char> &table)
{
    table = std::vector<char>(table_size); // in load_table
}

int main()
{
    Cache().insert();
    Queue().insert();
    Store<Mesh>().add();
    Store<Tag>().add();
    std::vector<char> table;
    load_table(table);
    []() INLINED { kept = malloc(7006); }();
}
