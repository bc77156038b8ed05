// The program's own code, under a name of the standard library's.
#include <unordered_set>

static char *volatile block;

struct Key {
    int number;
};

static bool operator==(const Key &left, const Key &right)
{
    return left.number == right.number;
}

template <> struct std::hash<Key> {
    size_t operator()(const Key &key) const
    {
        block = new char[1001]; // in hash
        return key.number;
    }
};

namespace std
{
template <> void swap(Key &, Key &) noexcept
{
    block = new (nothrow) char[1002]; // in swap
}
} // namespace std

int main()
{
    Key first{1}, second{2};
    std::swap(first, second);
    (new std::unordered_set<Key>)->insert(first); // in main
}
