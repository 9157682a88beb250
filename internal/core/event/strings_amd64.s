#include "go_asm.h"
#include "textflag.h"

// The first pass of index_amd64.go. Operands are in Go's order, with the result last, and AX, BX, CX and DX are scratch.
// ANDNQ a, b, c sets c to a &^ b. Of the lowest set bit, TZCNTQ gives the place, BLSIQ keeps only it, and BLSRQ clears it.

#define SCANNER R12
#define JSON    SI // the event as the caller has it
#define AT      DI // the position of the block of 64 bytes in hand
#define LAST    R8 // the position of the event's last 64 bytes
#define STRINGS R14 // index.strings
#define QUOTES  R9 // bit i says that the byte at AT+i is a quote
#define SPECIAL R10 // or that it is a backslash or a control character
#define COUNT   R11 // of the quotes before AT
#define ESCAPED R13 // 1 if the block before ended in a backslash that escapes

#define INDEX(field)    (Scanner_index+field)(SCANNER)
#define CONSTANT(field) ·constants+field(SB)

// MASK gathers the top bits of the 64 bytes of two vectors.
#define MASK(low, high, dst) \
	VPMOVMSKB low, dst; \
	VPMOVMSKB high, AX; \
	SHLQ      $32, AX;  \
	ORQ       AX, dst

// NOTE_END lists the first of QUOTES as the end of a string, i entries after DX. It drops that quote and the next, which opens one.
#define NOTE_END(i) \
	TZCNTQ QUOTES, AX;                                    \
	ADDL   AT, AX;                                        \
	MOVW   AX, (i*stringEntry__size+stringEntry_end)(DX); \
	BLSRQ  QUOTES, QUOTES;                                \
	BLSRQ  QUOTES, QUOTES

// HEX_DIGIT checks the byte at an offset from BX in the table at CX.
#define HEX_DIGIT(offset) \
	MOVBLZX offset(JSON)(BX*1), AX; \
	CMPB    (CX)(AX*1), $0;         \
	JEQ     invalid

// func findStringsAndParse(s *Scanner, text string) (end int)
TEXT ·findStringsAndParse(SB), NOSPLIT, $0-32
	MOVQ s+0(FP), SCANNER

	// Blank the slots. What this writes past them is replaced by the event.
	MOVQ Scanner_blank(SCANNER), BX
	MOVQ Scanner_slots(SCANNER), CX
	XORL AX, AX

blank:
	VMOVDQU (BX)(AX*1), Y0
	VMOVDQU 32(BX)(AX*1), Y1
	VMOVDQU Y0, (CX)(AX*1)
	VMOVDQU Y1, 32(CX)(AX*1)
	ADDQ    $64, AX
	CMPQ    AX, (Scanner_blank+8)(SCANNER)
	JB      blank

	MOVQ    text_base+8(FP), JSON
	MOVQ    text_len+16(FP), LAST
	SUBQ    $64, LAST
	MOVQ    INDEX(index_strings), STRINGS
	MOVQ    Scanner_padded(SCANNER), CX
	MOVB    $0, 64(CX)(LAST*1)                      // the NUL after the copy
	VMOVDQU CONSTANT(vectorConstants_quote), Y8
	VMOVDQU CONSTANT(vectorConstants_backslash), Y9
	VMOVDQU CONSTANT(vectorConstants_x9f), Y10
	VPXOR   Y11, Y11, Y11                           // the OR of all bytes
	XORL    AT, AT
	XORL    COUNT, COUNT
	XORL    ESCAPED, ESCAPED

block:
	// Copy a block. The last is read from further back, so that it ends with the event, and its masks are shifted.
	MOVQ    AT, BX
	CMPQ    BX, LAST
	CMOVQHI LAST, BX
	VMOVDQU (JSON)(BX*1), Y0
	VMOVDQU 32(JSON)(BX*1), Y1
	MOVQ    Scanner_padded(SCANNER), CX
	VMOVDQU Y0, (CX)(BX*1)
	VMOVDQU Y1, 32(CX)(BX*1)
	MOVL    AT, CX
	SUBL    BX, CX                      // how far back

	VPOR     Y0, Y11, Y11
	VPOR     Y1, Y11, Y11
	VPCMPEQB Y0, Y8, Y2
	VPCMPEQB Y1, Y8, Y3
	MASK(Y2, Y3, QUOTES)
	SHRXQ    CX, QUOTES, QUOTES
	VPCMPEQB Y0, Y9, Y2
	VPCMPEQB Y1, Y9, Y3
	VPSUBUSB Y0, Y10, Y0          // 0x9f less a byte has its top bit set if that is a control character
	VPSUBUSB Y1, Y10, Y1
	VPOR     Y0, Y2, Y2
	VPOR     Y1, Y3, Y3
	MASK(Y2, Y3, SPECIAL)
	SHRXQ    CX, SPECIAL, SPECIAL
	ORQ      ESCAPED, SPECIAL
	JNZ      special

list:
	// Every second quote closes a string.
	MOVL    COUNT, AX
	SHRL    $1, AX
	LEAQ    (STRINGS)(AX*stringEntry__size), DX
	MOVL    COUNT, BX
	POPCNTQ QUOTES, AX
	ADDL    AX, COUNT
	ANDL    $1, BX
	LEAQ    -1(QUOTES)(BX*1), BX
	ANDQ    BX, QUOTES                          // drops the first quote, unless the block starts in a string

eight:
	// Writing too many entries is faster than a loop whose length cannot be guessed. The next block overwrites them.
	NOTE_END(0)
	NOTE_END(1)
	NOTE_END(2)
	NOTE_END(3)
	NOTE_END(4)
	NOTE_END(5)
	NOTE_END(6)
	NOTE_END(7)
	LEAQ (8*stringEntry__size)(DX), DX
	JNZ  eight

	ADDQ $64, AT
	CMPQ AT, text_len+16(FP)
	JB   block

	VPMOVMSKB Y11, AX
	TESTL     AX, AX
	SETEQ     INDEX(index_ascii)
	TESTL     $1, COUNT          // a string is left open
	JNZ       invalid
	JMP       ·parse(SB)

special:
	// Take the special bytes in order, and drop from both masks each byte that is escaped.
	MOVQ ESCAPED, DX      // the bit to drop
	XORL ESCAPED, ESCAPED

nextSpecial:
	ANDNQ  QUOTES, DX, QUOTES
	ANDNQ  SPECIAL, DX, SPECIAL
	JZ     list
	TZCNTQ SPECIAL, BX
	BLSIQ  SPECIAL, DX

	// After an even number of quotes it lies outside the strings, and is for parse to judge.
	BZHIQ   BX, QUOTES, CX
	POPCNTQ CX, CX
	ADDL    COUNT, CX
	SHRL    $1, CX
	JCC     nextSpecial

	// In string number CX, it must be a backslash.
	ADDQ AT, BX
	CMPB (JSON)(BX*1), $'\\'
	JNE  invalid
	MOVB $1, stringEntry_escaped(STRINGS)(CX*stringEntry__size)
	INCL CX
	MOVL CX, INDEX(index_marked)
	XORQ DX, SPECIAL
	ADDQ DX, DX
	ADCL $0, ESCAPED

	// After it comes a letter that stands for a byte, or a u and four digits.
	MOVBLZX 1(JSON)(BX*1), AX
	LEAQ    ·unescaped(SB), CX
	CMPB    (CX)(AX*1), $0
	JNE     nextSpecial
	CMPB    AX, $'u'
	JNE     invalid

	LEAQ (64-6)(LAST), AX
	CMPQ BX, AX
	JA   invalid
	LEAQ ·isHex(SB), CX
	HEX_DIGIT(2)
	HEX_DIGIT(3)
	HEX_DIGIT(4)
	HEX_DIGIT(5)
	JMP  nextSpecial

invalid:
	MOVQ $const_failed, end+24(FP)
	VZEROUPPER
	RET
