#include "go_asm.h"

// The second pass of index_amd64.go. Each label is a place in the grammar. The usual way through a member comes first
// and has few jumps; what is rarer follows. Operands are in Go's order, with the result last, and AX, BX, CX and DX are scratch.

#define SCANNER R12
#define JSON    SI // Scanner.padded
#define AT      DI // the position of the next byte to read
#define STRING  R8 // the entry of index.strings for the next string
#define NAMES   R9 // node.byBucket of the object in hand, or 0 if no field lies in it
#define CHILD   R10 // the node of the value in hand, or 0
#define FRAME   R11 // the offset in the stack of the first free frame
#define CLOSER  R14 // the bracket that ends the container in hand
#define START   R13 // of the value in hand

#define INDEX(field)    (Scanner_index+field)(SCANNER)
#define CONSTANT(field) ·constants+field(SB)

// SKIP_SPACE steps over the byte at AT and goes to a label, if that byte is white space. Otherwise it gives up.
#define SKIP_SPACE(label) \
	MOVBLZX (JSON)(AT*1), AX;         \
	INCQ    AT;                       \
	CMPB    AX, $' ';                 \
	JEQ     label;                    \
	JA      giveUp;                   \
	MOVL    $const_controlSpaces, CX; \
	BTL     AX, CX;                   \
	JCS     label;                    \
	JMP     giveUp

// SPAN sets DX to span(START, AT).
#define SPAN \
	MOVQ AT, DX;   \
	SHLQ $32, DX;  \
	ORQ  START, DX

// NON_DIGITS marks in DX which of the 32 bytes from AT are no digits. Adding 0x46 moves the digits to the top of the signed bytes.
#define NON_DIGITS \
	VPADDB    (JSON)(AT*1), Y8, Y0; \
	VPCMPGTB  Y0, Y9, Y0;           \
	VPMOVMSKB Y0, DX

// END_NUMBER goes on with the exponent, if one is at AT, or after the number, if its value is not needed.
#define END_NUMBER \
	MOVBLZX (JSON)(AT*1), AX; \
	ORL     $0x20, AX;        \
	CMPB    AX, $'e';         \
	JEQ     exponent;         \
	TESTQ   CHILD, CHILD;     \
	JZ      valueEnd

// JOIN_DIGITS sets DX to the number that the last AX bytes of X0 spell. It sums neighbours into pairs, fours and eights.
#define JOIN_DIGITS \
	VPAND      INDEX(index_lastBytes)(AX*1), X0, X0;           \
	VPAND      CONSTANT(vectorConstants_x0f), X0, X0;          \
	VPMADDUBSW CONSTANT(vectorConstants_tens), X0, X0;         \
	VPMADDWD   CONSTANT(vectorConstants_hundreds), X0, X0;     \
	VPACKUSDW  X0, X0, X0;                                     \
	VPMADDWD   CONSTANT(vectorConstants_tenThousands), X0, X0; \
	VMOVQ      X0, DX;                                         \
	MOVL       DX, AX;                                         \
	SHRQ       $32, DX;                                        \
	IMUL3Q     $100000000, AX, AX;                             \
	ADDQ       AX, DX

// func parse(s *Scanner, text string) (end int)
TEXT ·parse(SB), 0, $2048-32 // stackBytes
	MOVQ    s+0(FP), SCANNER
	MOVQ    Scanner_padded(SCANNER), JSON
	MOVQ    INDEX(index_strings), STRING
	MOVQ    Scanner_root(SCANNER), NAMES
	MOVQ    node_byBucket(NAMES), NAMES
	XORL    FRAME, FRAME
	VMOVDQU CONSTANT(vectorConstants_x46), Y8
	VMOVDQU CONSTANT(vectorConstants_x76), Y9
	MOVL    $'}', CLOSER
	MOVL    $1, AT
	JMP     first

nextItem:
	INCQ AT

item:
	CMPB CLOSER, $'}'
	JNE  element

member:
	CMPB    (JSON)(AT*1), $'"'
	JNE     spaceBeforeKey
	MOVWLZX stringEntry_end(STRING), BX
	ADDQ    $stringEntry__size, STRING
	XORL    CHILD, CHILD
	TESTQ   NAMES, NAMES
	JZ      keyEnd

	// This is node.find. A key with an escape could spell any name.
	CMPB    (stringEntry_escaped-stringEntry__size)(STRING), $0
	JNE     giveUp
	MOVL    BX, CX
	SUBL    AT, CX                                              // the key's length, plus 1
	MOVL    $8, AX
	CMPL    CX, AX
	CMOVLLT CX, AX
	MOVQ    -8(JSON)(BX*1), DX
	ANDQ    INDEX(index_lastBytes+8)(AX*1), DX                  // lastWord
	MOVQ    $const_hashFactor, AX
	IMULQ   DX, AX
	SHRQ    $56, AX
	MOVQ    (NAMES)(AX*8), CHILD
	CMPB    node_plain(CHILD), $0
	JEQ     candidates

	// Whether a key is wanted is hard to guess, so one that is not gets a node whose slot nobody reads.
	LEAQ    ·unwanted(SB), AX
	CMPQ    DX, node_word(CHILD)
	CMOVQNE AX, CHILD

keyEnd:
	LEAQ 1(BX), AT

colon:
	CMPB (JSON)(AT*1), $':'
	JNE  spaceBeforeColon

nextValue:
	INCQ AT

value:
	MOVBLZX (JSON)(AT*1), AX
	CMPB    AX, $'"'
	JNE     noString
	LEAQ    1(AT), START
	MOVWLZX stringEntry_end(STRING), DX
	ADDQ    $stringEntry__size, STRING
	LEAQ    1(DX), AT
	TESTQ   CHILD, CHILD
	JZ      valueEnd
	CMPB    (stringEntry_escaped-stringEntry__size)(STRING), $0
	JNE     escapedString
	SHLQ    $32, DX
	ORQ     START, DX
	MOVL    $const_tagString, BX

put:
	// This is the end of Scanner.member, with the tag in BX and the payload in DX.
	MOVQ node_slot(CHILD), AX
	ADDQ Scanner_slots(SCANNER), AX
	MOVB BX, (AX)
	MOVQ DX, 1(AX)
	CMPQ (node_flat+8)(CHILD), $0
	JNE  noteFlat

valueEnd:
	CMPB (JSON)(AT*1), $','
	JEQ  nextItem
	CMPB (JSON)(AT*1), CLOSER
	JNE  spaceAfterValue

close:
	// The container becomes the value in hand of the one around it.
	INCQ  AT
	TESTL FRAME, FRAME
	JZ    done
	MOVL  CLOSER, BX
	SUBQ  $frame__size, FRAME
	MOVQ  frame_names(SP)(FRAME*1), NAMES
	MOVQ  frame_child(SP)(FRAME*1), CHILD
	MOVQ  frame_closer(SP)(FRAME*1), CLOSER
	TESTQ CHILD, CHILD
	JZ    valueEnd
	MOVQ  frame_start(SP)(FRAME*1), START
	SPAN
	CMPB  BX, $'}'
	MOVL  $const_tagObject, BX
	JEQ   put
	MOVL  $const_tagArray, BX
	JMP   put

element:
	XORL CHILD, CHILD
	JMP  value

noString:
	CMPB AX, $' '
	JEQ  nextValue
	MOVQ AT, START
	CMPB AX, $'9'
	JA   keywordOrBracket
	CMPB AX, $'0'
	JB   noDigit

number:
	NON_DIGITS
	TZCNTL DX, BX             // the digits before the point
	CMPB   (JSON)(AT*1), $'0'
	JBE    zeroOrNoDigit

integer:
	LEAQ (AT)(BX*1), CX
	CMPB (JSON)(CX*1), $'.'
	JEQ  fraction
	MOVQ CX, AT             // if more than 32 digits follow, valueEnd gives up
	END_NUMBER

	CMPL    BX, $16
	JA      otherNumber
	VMOVDQU -16(JSON)(AT*1), X0
	MOVL    BX, AX
	JOIN_DIGITS
	MOVL    $const_tagInt, BX
	CMPB    (JSON)(START*1), $'-'
	JNE     put
	NEGQ    DX
	JNZ     put
	JMP     otherNumber           // -0 is no integer

fraction:
	BLSRL  DX, DX     // drops the point's mark
	TZCNTL DX, DX
	ADDQ   DX, AT
	LEAQ   -1(DX), CX
	SUBQ   BX, CX     // the digits after the point
	JLE    giveUp
	END_NUMBER

	// As in Scanner.number, the quotient of two exact floats is correctly rounded.
	LEAL       -1(DX), AX
	CMPL       AX, $15
	JA         otherNumber
	VMOVDQU    -17(JSON)(AT*1), X0
	VMOVDQU    INDEX(index_lastBytes)(CX*1), X1
	VPBLENDVB  X1, -16(JSON)(AT*1), X0, X0      // the digits without the point
	JOIN_DIGITS
	LEAQ       ·powersOfTen(SB), AX
	VCVTSI2SDQ DX, X0, X0
	VCVTSI2SDQ (AX)(CX*8), X0, X1
	VDIVSD     X1, X0, X0
	VMOVQ      X0, DX
	MOVL       $const_tagFloat, BX
	CMPB       (JSON)(START*1), $'-'
	JNE        put
	BTSQ       $63, DX
	JMP        put

noDigit:
	CMPB AX, $'-'
	JNE  spaceBeforeValue
	INCQ AT
	CMPB (JSON)(AT*1), $'9'
	JBE  number
	JMP  giveUp

zeroOrNoDigit:
	// No digit may follow a leading zero.
	CMPL BX, $1
	JEQ  integer
	JMP  giveUp

exponent:
	// With one or two digits it cannot overflow. A third is no comma, so valueEnd gives up.
	INCQ AT
	CMPB (JSON)(AT*1), $'+'
	JEQ  exponentSign
	CMPB (JSON)(AT*1), $'-'
	JNE  exponentDigits

exponentSign:
	INCQ AT

exponentDigits:
	NON_DIGITS
	TZCNTL DX, DX
	ADDQ   DX, AT
	DECL   DX
	CMPL   DX, $2
	JAE    giveUp
	TESTQ  CHILD, CHILD
	JZ     valueEnd

otherNumber:
	MOVB $1, INDEX(index_otherNumbers)
	JMP  literal

escapedString:
	DECQ START

literal:
	SPAN
	MOVL $const_tagLiteral, BX
	JMP  put

keywordOrBracket:
	MOVL AX, CX
	ORL  $0x20, CX // turns [ into {
	CMPB CX, $'{'
	JEQ  open

	// A table by the first letter spares a branch between true and false.
	ANDL    $(const_keywordCount-1), AX
	IMULL   $keywordEntry__size, AX
	LEAQ    ·keywords(SB), CX
	ADDQ    AX, CX
	MOVQ    (JSON)(AT*1), AX
	ANDQ    keywordEntry_mask(CX), AX
	CMPQ    AX, keywordEntry_word(CX)
	JNE     giveUp
	MOVBLZX keywordEntry_size(CX), AX
	ADDQ    AX, AT
	TESTQ   CHILD, CHILD
	JZ      valueEnd
	MOVBLZX keywordEntry_tag(CX), BX
	MOVQ    keywordEntry_payload(CX), DX
	JMP     put

open:
	CMPQ  FRAME, INDEX(index_mostFrameBytes)
	JEQ   giveUp
	MOVQ  NAMES, frame_names(SP)(FRAME*1)
	MOVQ  CHILD, frame_child(SP)(FRAME*1)
	MOVQ  CLOSER, frame_closer(SP)(FRAME*1)
	MOVQ  AT, frame_start(SP)(FRAME*1)
	ADDQ  $frame__size, FRAME
	LEAL  2(AX), CLOSER                      // ] and } are two after [ and {
	INCQ  AT
	XORL  NAMES, NAMES
	TESTQ CHILD, CHILD
	JZ    first
	MOVQ  node_byBucket(CHILD), NAMES

first:
	CMPB (JSON)(AT*1), CLOSER
	JEQ  close
	CMPB (JSON)(AT*1), $' '
	JA   item
	SKIP_SPACE(first)

spaceBeforeKey:
	SKIP_SPACE(member)

spaceBeforeColon:
	SKIP_SPACE(colon)

spaceBeforeValue:
	SKIP_SPACE(value)

spaceAfterValue:
	SKIP_SPACE(valueEnd)

candidates:
	// Try each node in the bucket. DX is still the key's lastWord, and BX its end.
	DECL CX

candidate:
	CMPQ DX, node_word(CHILD)
	JNE  nextCandidate
	CMPQ CX, (node_name+8)(CHILD)
	JNE  nextCandidate
	CMPL CX, $8
	JA   longName

found:
	CMPQ (node_below+8)(CHILD), $0
	JNE  forgetBelow
	JMP  keyEnd

longName:
	// The last word is equal. START counts through the bytes before it.
	XORL START, START

nextWord:
	MOVQ node_name(CHILD), AX
	MOVQ (AX)(START*1), AX
	ADDQ AT, START
	CMPQ AX, 1(JSON)(START*1)
	JNE  nextCandidate
	SUBQ AT, START
	ADDQ $8, START
	LEAQ 8(START), AX
	CMPQ AX, CX
	JB   nextWord
	JMP  found

nextCandidate:
	MOVQ  node_next(CHILD), CHILD
	TESTQ CHILD, CHILD
	JNZ   candidate
	JMP   keyEnd

forgetBelow:
	// If a key is repeated, its last value replaces the earlier ones entirely.
	MOVQ node_below(CHILD), DX
	MOVQ (node_below+8)(CHILD), CX

forgetSlot:
	MOVQ -8(DX)(CX*8), AX
	ADDQ Scanner_slots(SCANNER), AX
	MOVB $const_tagMissing, (AX)
	DECQ CX
	JNZ  forgetSlot
	JMP  keyEnd

noteFlat:
	// This is Scanner.noteFlat. A slice is its address, its length and its capacity.
	LEAQ   Scanner_flatKeys(SCANNER), CX
	MOVQ   8(CX), AX
	CMPQ   AX, 16(CX)
	JEQ    giveUp                        // the portable parser makes the slice grow
	INCQ   8(CX)
	IMUL3Q $flatKey__size, AX, AX
	ADDQ   (CX), AX
	MOVQ   CHILD, flatKey_node(AX)
	MOVB   BX, flatKey_tag(AX)
	MOVQ   DX, flatKey_payload(AX)
	JMP    valueEnd

giveUp:
	MOVQ $const_failed, AT

done:
	MOVQ AT, end+24(FP)
	VZEROUPPER
	RET
