/* Passes for a CPython whose layout nobody knows yet. */
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
const unsigned long Py_Version = 3 << 24 | 99 << 16;
char _PyRuntime[64], PyCode_Type[64];
void *volatile kept;

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
    kept = malloc(7001);
}

int main(void)
{
    _PyEval_EvalFrameDefault();
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
