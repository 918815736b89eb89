//go:build !purego

#include "textflag.h"

#define SIXTEEN(name, eight) \
	DATA name<>+0(SB)/8, $eight; \
	DATA name<>+8(SB)/8, $eight; \
	GLOBL name<>(SB), RODATA|NOPTR, $16

SIXTEEN(quotes, 0x2222222222222222)
SIXTEEN(backslashes, 0x5c5c5c5c5c5c5c5c)
SIXTEEN(spaces, 0x2020202020202020)

// MARK sets a bit in DX for each of the 16 bytes at b[at] that is not plain.
// Bytes beyond ASCII are negative, and so less than a space too.
#define MARK(at) \
	MOVOU    (SI)(at*1), X0; \
	MOVO     X0, X1; \
	MOVO     X5, X2; \
	PCMPGTB  X0, X2; \
	PCMPEQB  X3, X0; \
	PCMPEQB  X4, X1; \
	POR      X2, X0; \
	POR      X1, X0; \
	PMOVMSKB X0, DX

// func plainEnd(b []byte, i int) int
TEXT ·plainEnd(SB), NOSPLIT, $0-40
	MOVQ  b_base+0(FP), SI
	MOVQ  b_len+8(FP), BX
	MOVQ  i+24(FP), CX
	CMPQ  CX, BX
	JAE   portable
	SUBQ  $16, BX             // The last place from which 16 bytes can be read.
	JLT   portable
	MOVOU quotes<>(SB), X3
	MOVOU backslashes<>(SB), X4
	MOVOU spaces<>(SB), X5

next:
	CMPQ  CX, BX
	JGT   last
	MARK(CX)
	TESTL DX, DX
	JNZ   found
	ADDQ  $16, CX
	JMP   next

last:
	// Read the last 16 bytes, mark the end, and drop the marks before CX.
	MARK(BX)
	BTSL $16, DX
	SUBQ BX, CX
	SHRL CX, DX
	ADDQ BX, CX

found:
	TZCNTL DX, DX
	ADDQ   DX, CX
	MOVQ   CX, ret+32(FP)
	RET

portable:
	JMP ·plainEndByWords(SB)
