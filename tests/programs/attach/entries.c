#include "tests/programs/cases/case.h"

typedef void *entry(size_t size, void *(*allocate)(size_t));
entry by_jump, by_call, by_indirect_call, after_branch, after_relative_operand, after_loop,
    calling_at_once, too_short;
void give_back(void *block);

int main(void)
{
    entry *const all[] = {
        by_jump,    by_call,         by_indirect_call, after_branch, after_relative_operand,
        after_loop, calling_at_once, too_short};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        void *block = all[i](MARK, malloc);
        CHECK(block);
        give_back(memset(block, 1, MARK));
    }
}
