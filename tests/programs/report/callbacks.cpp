// Leaks in a namespace that has the name of Rust's, from beneath layers of lambdas.
#include <cstdlib>
#include <functional>

namespace core
{
void *volatile block;

void load_level()
{
    block = std::malloc(100000);
    block = nullptr;
}
} // namespace core

static void start_game()
{
    std::function<void()> inner = [] { core::load_level(); };
    std::function<void()> outer = [&] { inner(); };
    outer();
}

int main()
{
    start_game();
}
