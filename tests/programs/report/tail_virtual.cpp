// Built with -fno-inline, `drain` jumps into libstdc++, which jumps through a pointer to `sync`.
#include <cstdlib>
#include <streambuf>

static void *volatile block;

struct Leaky : std::streambuf {
    int sync() override
    {
        block = std::malloc(400);
        block = nullptr;
        return 0;
    }
};

static int drain(std::streambuf *buffer)
{
    std::free(block = std::malloc(8));
    return buffer->pubsync();
}

int main()
{
    int (*volatile hook)(std::streambuf *) = drain;
    Leaky leaky;
    return hook(&leaky);
}
