/* Functions whose first bytes are hard to move. Each gives malloc(size), in its own way. */
.macro FUNCTION name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
FUNCTION by_jump
    jmp 1f
END by_jump
    .p2align 4
1:  jmp malloc@PLT

FUNCTION by_call
    push %rax
    .cfi_adjust_cfa_offset 8
    call malloc@PLT
    pop %rcx
    .cfi_adjust_cfa_offset -8
    ret
END by_call

FUNCTION by_indirect_call
    push %rax
    .cfi_adjust_cfa_offset 8
    call *malloc@GOTPCREL(%rip)
    pop %rcx
    .cfi_adjust_cfa_offset -8
    ret
END by_indirect_call

FUNCTION after_branch
    test %rdi, %rdi
    jnz 1f
    ud2
1:  jmp malloc@PLT
END after_branch

FUNCTION after_relative_operand
    cmpl $7, seven(%rip)
    je malloc@PLT
    ud2
END after_relative_operand

FUNCTION after_loop
    xor %eax, %eax
1:  inc %eax
    cmp $100, %eax
    jne 1b
    jmp malloc@PLT
END after_loop

FUNCTION calling_at_once
    push %rax
    .cfi_adjust_cfa_offset 8
    call *%rsi
    pop %rcx
    .cfi_adjust_cfa_offset -8
    ret
END calling_at_once

FUNCTION too_short
    jmp *%rsi
END too_short
    .globl give_back
    .type give_back, @function
give_back:
    nop
    jmp free@PLT
    .size give_back, . - give_back

    .data
seven:
    .long 7
    .section .note.GNU-stack, "", @progbits
