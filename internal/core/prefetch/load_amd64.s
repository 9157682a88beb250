#include "textflag.h"

// func load(start unsafe.Pointer, bytes uintptr)
//
// It asks for each 64-byte line from the first byte's to the last byte's. A prefetch never faults.
TEXT ·load(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	MOVQ bytes+8(FP), CX
	TESTQ AX, AX
	JZ done
	LEAQ -1(AX)(CX*1), DX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	SUBQ       $64, CX
	JGT        line
	PREFETCHT0 (DX)

done:
	RET
