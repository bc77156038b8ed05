// Two lambdas with the same code, which gcc's DWARF gives one name.
#include <cstdlib>

void *volatile kept;

int main()
{
    auto first = [](size_t bytes) { kept = malloc(bytes); };
    auto second = [](size_t bytes) { kept = malloc(bytes); };
    first(7001);
    second(7002);
}
