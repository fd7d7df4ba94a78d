//go:build !race

#include "textflag.h"

#define SYS_CLONE 56

// func clone(flags, top uintptr, pidfd *int32, s *script, first bool) (pid uintptr, errno syscall.Errno)
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-56
	MOVQ	flags+0(FP), DI
	MOVQ	top+8(FP), SI
	MOVQ	pidfd+16(FP), DX

	// The child has no way to this frame, so it finds its argument on its own stack.
	ANDQ	$~15, SI
	SUBQ	$16, SI
	MOVQ	s+24(FP), AX
	MOVQ	AX, (SI)
	MOVQ	$·beReaper(SB), R12
	MOVQ	$·beFirst(SB), AX
	CMPB	first+32(FP), $0
	CMOVQNE	AX, R12

	XORL	R10, R10
	XORL	R8, R8
	MOVL	$SYS_CLONE, AX
	SYSCALL
	TESTQ	AX, AX
	JEQ	child
	JLT	failed
	MOVQ	AX, pid+40(FP)
	MOVQ	$0, errno+48(FP)
	RET

failed:
	NEGQ	AX
	MOVQ	$0, pid+40(FP)
	MOVQ	AX, errno+48(FP)
	RET

child:
	CALL	R12
	UNDEF
