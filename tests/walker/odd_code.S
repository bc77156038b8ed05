#if defined(__x86_64__)
#define SP_PLUS 0x77
#define FP_NUMBER 6
#define BASE_NUMBER 3
#define RETURN_NUMBER 16
.macro save_registers
	push %rbp
	push %rbx
	push %rbx
.endm
.macro describe_frame
	.cfi_def_cfa_offset 32
	.cfi_offset FP_NUMBER, -16
	.cfi_offset BASE_NUMBER, -24
.endm
.macro call_and_return
	call *%rdi
	pop %rbx
	pop %rbx
	pop %rbp
	ret
.endm
#define FP_FROM_VALUE mov %rsi, %rbp
#define CALL_BELOW_BASE mov %rsp, %rbx; sub $64, %rsp; call *%rdi; lea 32(%rbx), %rsp; \
	mov -24(%rsp), %rbx; jmp *-8(%rsp)

#elif defined(__aarch64__)
#define SP_PLUS 0x8f
#define FP_NUMBER 29
#define BASE_NUMBER 19
#define RETURN_NUMBER 30
.macro save_registers
	sub sp, sp, #32
	stp x29, x30, [sp, #16]
	str x19, [sp, #8]
.endm
.macro describe_frame
	.cfi_def_cfa_offset 32
	.cfi_offset RETURN_NUMBER, -8
	.cfi_offset FP_NUMBER, -16
	.cfi_offset BASE_NUMBER, -24
.endm
.macro restore_and_return
	ldr x19, [sp, #8]
	ldp x29, x30, [sp, #16]
	add sp, sp, #32
	ret
.endm
.macro call_and_return
	blr x0
	restore_and_return
.endm
#define FP_FROM_VALUE mov x29, x1
#define CALL_BELOW_BASE mov x19, sp; sub sp, sp, #64; blr x0; mov sp, x19; restore_and_return
#endif

#define DEF_CFA_EXPRESSION 0x0f
#define LITERAL(n) (0x30 + n)
#define MUL 0x1e
#define PLUS 0x22
#define BRANCH 0x28
#define SKIP 0x2f

.macro begin name
	.globl \name
	.type \name, %function
	.p2align 4
\name:
	.cfi_startproc
	save_registers
	describe_frame
.endm

.macro finish
	call_and_return
	.cfi_endproc
.endm

	.text
begin call_with_other_base
	.cfi_def_cfa_register BASE_NUMBER
	CALL_BELOW_BASE
	.cfi_endproc

begin call_with_expression
	/* SP + 4 * 8, with a branch over a factor that would spoil it */
	.cfi_escape DEF_CFA_EXPRESSION, 12, SP_PLUS, 0, LITERAL(4), LITERAL(1), BRANCH, 2, 0
	.cfi_escape LITERAL(3), MUL, LITERAL(8), MUL, PLUS
finish

begin call_with_wrong_fp
	FP_FROM_VALUE
	.cfi_def_cfa FP_NUMBER, 16
finish

begin call_with_wrong_size
	.cfi_def_cfa_offset 0x40000000
finish

begin call_with_endless_expression
	.cfi_escape DEF_CFA_EXPRESSION, 3, SKIP, 0xfd, 0xff
finish

begin call_as_own_caller
	.cfi_def_cfa_offset 0
	.cfi_same_value RETURN_NUMBER
finish

	.globl call_without_unwind_data, end_without_unwind_data
	.type call_without_unwind_data, %function
	.p2align 4
call_without_unwind_data:
	save_registers
	FP_FROM_VALUE
	call_and_return
end_without_unwind_data:

	.section .note.GNU-stack, "", %progbits
