#include "preload/sandbox/bpf.h"

#include <stdint.h>

enum { DIGIT_BITS = 4, WORD_BITS = 32 };

struct machine {
    uint32_t a, x;
    uint32_t memory[BPF_MEMWORDS];
    const struct seccomp_data *call;
};

void bpf_to_text(char *text, const struct sock_filter *instructions, size_t count)
{
    for (const struct sock_filter *each = instructions; each < instructions + count; each++) {
        uint64_t bits = (uint64_t)each->code << 48 | (uint64_t)each->jt << 40 |
                        (uint64_t)each->jf << 32 | each->k;
        for (int digit = BPF_TEXT_PER_INSTRUCTION; digit-- > 0;)
            *text++ = "0123456789abcdef"[bits >> digit * DIGIT_BITS & 0xf];
    }
}

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

size_t bpf_length(const char *text)
{
    size_t digits = 0;
    while (digit_value(text[digits]) >= 0)
        digits++;
    return digits / BPF_TEXT_PER_INSTRUCTION;
}

static struct sock_filter instruction_at(const char *text, size_t index)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < BPF_TEXT_PER_INSTRUCTION; i++)
        bits =
            bits << DIGIT_BITS | (uint64_t)digit_value(text[index * BPF_TEXT_PER_INSTRUCTION + i]);
    return (struct sock_filter){(uint16_t)(bits >> 48), (uint8_t)(bits >> 40),
                                (uint8_t)(bits >> 32), (uint32_t)bits};
}

static uint32_t load(const struct machine *machine, struct sock_filter instruction)
{
    typedef uint32_t __attribute__((may_alias)) word;
    const size_t words = sizeof *machine->call / sizeof(word);
    switch (BPF_MODE(instruction.code)) {
    case BPF_ABS:
        return ((const word *)machine->call)[instruction.k / sizeof(word) % words];
    case BPF_LEN:
        return sizeof *machine->call;
    case BPF_MEM:
        return machine->memory[instruction.k % BPF_MEMWORDS];
    default:
        return instruction.k;
    }
}

/* `operand` must not be 0 in a division. */
static uint32_t compute(unsigned operation, uint32_t a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return a / operand;
    case BPF_AND:
        return a & operand;
    case BPF_OR:
        return a | operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << operand % WORD_BITS;
    case BPF_RSH:
        return a >> operand % WORD_BITS;
    default:
        return -a;
    }
}

static uint32_t jump_distance(struct sock_filter instruction, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(instruction.code)) {
    case BPF_JEQ:
        return a == operand ? instruction.jt : instruction.jf;
    case BPF_JGT:
        return a > operand ? instruction.jt : instruction.jf;
    case BPF_JGE:
        return a >= operand ? instruction.jt : instruction.jf;
    case BPF_JSET:
        return a & operand ? instruction.jt : instruction.jf;
    default:
        return instruction.k;
    }
}

static void move(struct machine *machine, struct sock_filter instruction)
{
    unsigned class = BPF_CLASS(instruction.code);
    if (class == BPF_LD)
        machine->a = load(machine, instruction);
    else if (class == BPF_LDX)
        machine->x = load(machine, instruction);
    else if (class == BPF_ST || class == BPF_STX)
        machine->memory[instruction.k % BPF_MEMWORDS] = class == BPF_ST ? machine->a : machine->x;
    else if (BPF_MISCOP(instruction.code) == BPF_TAX)
        machine->x = machine->a;
    else
        machine->a = machine->x;
}

static uint32_t run(const char *text, const struct seccomp_data *call)
{
    struct machine machine = {.call = call};
    for (size_t at = 0, length = bpf_length(text); at < length; at++) {
        struct sock_filter instruction = instruction_at(text, at);
        uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? machine.x : instruction.k;
        switch (BPF_CLASS(instruction.code)) {
        case BPF_RET:
            return BPF_RVAL(instruction.code) == BPF_A ? machine.a : instruction.k;
        case BPF_JMP:
            at += jump_distance(instruction, machine.a, operand);
            break;
        case BPF_ALU:
            if (BPF_OP(instruction.code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL;
            machine.a = compute(BPF_OP(instruction.code), machine.a, operand);
            break;
        default:
            move(&machine, instruction);
        }
    }
    return SECCOMP_RET_KILL;
}

bool bpf_allows(const char *text, const struct seccomp_data *call)
{
    uint32_t action = run(text, call) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}
