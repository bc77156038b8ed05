/* Installs seeded random seccomp filters, and compares the kernel's verdicts with the shim's. */
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "preload/sandbox/bpf.h"
#include "tests/programs/cases/case.h"

enum { FILTERS = 300, CALLS = 16, PROLOGUE = 8, RANDOM_PART = 12, LENGTH = 23 };

static uint32_t below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % limit;
}

static struct sock_filter random_instruction(uint32_t room)
{
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
                                          BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH};
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint16_t moves[] = {BPF_LD | BPF_MEM,  BPF_LDX | BPF_MEM,  BPF_ST,
                                     BPF_STX,           BPF_LD | BPF_IMM,   BPF_LD | BPF_LEN,
                                     BPF_LDX | BPF_IMM, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
                                     BPF_ALU | BPF_NEG};
    uint16_t source = below(2) ? BPF_X : BPF_K;
    switch (below(8)) {
    case 0:
        return (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS,
                                            offsetof(struct seccomp_data, args) + 4UL * below(4));
    case 1:
        return (struct sock_filter)BPF_STMT(moves[below(10)], below(2));
    case 2:
        return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[below(4)] | source, below(16),
                                            below(room), below(room));
    case 3:
        return below(2) ? (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, below(room))
                        : (struct sock_filter)BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 1 + below(3));
    default:
        return (struct sock_filter)BPF_STMT(BPF_ALU | operations[below(8)] | source, below(8));
    }
}

/* Only getppid is judged. It is refused if A ends with bit 1 set. */
static struct sock_filter filter[LENGTH] = {
    BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args[0])),
    BPF_STMT(BPF_ST, 0),
    BPF_STMT(BPF_MISC | BPF_TAX, 0),
    BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args[1])),
    BPF_STMT(BPF_ST, 1),
    [PROLOGUE + RANDOM_PART] = BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 2, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
};

static void compare_with_kernel(void)
{
    static char text[LENGTH * BPF_TEXT_PER_INSTRUCTION + 1];
    bpf_to_text(text, filter, LENGTH);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH, filter}));
    for (int i = 0; i < CALLS; i++) {
        struct seccomp_data call = {.nr = SYS_getppid,
                                    .args = {below(40), (uint64_t)below(4) << 32 | below(16)}};
        bool allowed = syscall(SYS_getppid, call.args[0], call.args[1]) >= 0;
        CHECK(bpf_allows(text, &call) == allowed);
        CHECK(write(STDOUT_FILENO, allowed ? "+" : "-", 1) == 1);
    }
}

int main(void)
{
    for (int round = 0; round < FILTERS; round++) {
        for (uint32_t i = 0; i < RANDOM_PART; i++)
            filter[PROLOGUE + i] = random_instruction(RANDOM_PART - i);
        run_in_child(compare_with_kernel);
    }
}
