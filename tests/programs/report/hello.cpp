// With an argument, it leaks a vector.
#include <iostream>
#include <locale>
#include <string>
#include <vector>

std::vector<std::string> *kept;

static void collect_names()
{
    kept = new std::vector<std::string>;
    kept->resize(1000); // the vector's elements
}

int main(int argc, char **)
{
    std::ios::sync_with_stdio(false);
    std::locale::global(std::locale("C.UTF-8"));
    std::cout.imbue(std::locale());
    std::cout << "hello, world " << 1.5 << std::endl;
    if (argc > 1)
        collect_names();
}
