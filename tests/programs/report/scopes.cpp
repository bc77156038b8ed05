// Blocks of 3001 to 3003 bytes from lambdas, and an exception that is kept.
#include <cstdlib>
#include <exception>
#include <thread>

#define APART __attribute__((noinline))

static void *volatile block;

struct Level {
    APART void load() &
    {
        []() APART { block = malloc(3001); }();
    }

    APART void save() const &&
    {
        []() APART { block = malloc(3002); }();
    }
};

APART static void keep_error()
{
    try {
        throw 1;
    } catch (...) {
        block = new std::exception_ptr(std::current_exception());
    }
}

int main()
{
    Level level;
    level.load();
    Level().save();
    keep_error();
    std::thread([] { block = malloc(3003); }).join();
}
