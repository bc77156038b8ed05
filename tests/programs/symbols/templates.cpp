// Many inlined calls, in namespaces, classes, templates and lambdas.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace shop
{
template <typename Item> class Cart
{
  public:
    __attribute__((noinline)) size_t add(const Item &item)
    {
        items.push_back(item);
        std::sort(items.begin(), items.end(), [](auto &a, auto &b) { return b < a; });
        return ++counts[item];
    }

  private:
    std::vector<Item> items;
    std::map<Item, size_t> counts;
};
} // namespace shop

int main(int, char **argv)
{
    return shop::Cart<std::string>().add(argv[0]) != 1;
}
