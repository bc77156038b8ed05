// Each form of new and delete, with sizes from 7001 up.
#include <new>

int main()
{
    const std::align_val_t wide{64};
    operator delete(operator new(7001));
    operator delete(operator new(7002), 7002);
    operator delete(operator new(7003, std::nothrow), std::nothrow);
    operator delete(operator new(7004, wide), wide);
    operator delete(operator new(7005, wide), 7005, wide);
    operator delete(operator new(7006, wide, std::nothrow), wide, std::nothrow);
    operator delete[](operator new[](7007));
    operator delete[](operator new[](7008), 7008);
    operator delete[](operator new[](7009, std::nothrow), std::nothrow);
    operator delete[](operator new[](7010, wide), wide);
    operator delete[](operator new[](7011, wide), 7011, wide);
    operator delete[](operator new[](7012, wide, std::nothrow), wide, std::nothrow);
}
