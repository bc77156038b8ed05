/* Keeps 32 MiB from malloc, and as much from operator new. */
#include <cstdlib>

void *volatile kept;

int main()
{
    kept = std::malloc(32 << 20);
    kept = new char[32 << 20];
}
