#include "go_asm.h"
#include "textflag.h"

// The two passes that index_amd64.go describes. Operands are in Go's order, with the result last.
// ANDNQ a, b, c sets c to a &^ b, TZCNTQ finds the lowest set bit, and BLSRQ clears it.

#define JSON  SI  // the padded event
#define AT     DI  // a position in it
#define STRING R8  // an entry of index.strings
#define SCANNER R12

#define INDEX(field) (Scanner_index+field)(SCANNER)
#define CONSTANT(field) ·constants+field(SB)

// Of the masks, bit i stands for the byte at AT+i.
#define QUOTES  R9
#define SPECIAL R10 // backslashes and control characters
#define COUNT   R11 // the quotes before AT
#define ESCAPED R13 // 1 if the last block ended in a backslash that escapes
#define LAST    R15 // the position of the event's last 64 bytes

// MASK gathers the top bits of the 64 bytes of two vectors.
#define MASK(low, high, dst) \
	VPMOVMSKB low, dst; \
	VPMOVMSKB high, AX; \
	SHLQ      $32, AX;  \
	ORQ       AX, dst

// NOTE_END lists the first of QUOTES as the end of a string, and drops it and the quote that opens the next string.
#define NOTE_END(i) \
	TZCNTQ QUOTES, AX;                                       \
	ADDL   AT, AX;                                           \
	MOVW   AX, (i*stringEntry__size+stringEntry_end)(STRING); \
	BLSRQ  QUOTES, QUOTES;                                   \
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
	MOVQ    INDEX(index_strings), R14
	MOVQ    Scanner_padded(SCANNER), CX
	MOVB    $0, 64(CX)(LAST*1)
	VMOVDQU CONSTANT(vectorConstants_quote), Y8
	VMOVDQU CONSTANT(vectorConstants_backslash), Y9
	VMOVDQU CONSTANT(vectorConstants_x9f), Y10
	VPXOR   Y11, Y11, Y11 // the OR of all bytes
	XORL    AT, AT
	XORL    COUNT, COUNT
	XORL    ESCAPED, ESCAPED

block:
	// The last block is read from further back, so that it ends with the event.
	MOVQ     AT, BX
	CMPQ     BX, LAST
	CMOVQHI  LAST, BX
	VMOVDQU  (JSON)(BX*1), Y0
	VMOVDQU  32(JSON)(BX*1), Y1
	MOVQ     Scanner_padded(SCANNER), CX
	VMOVDQU  Y0, (CX)(BX*1)
	VMOVDQU  Y1, 32(CX)(BX*1)
	MOVL     AT, CX
	SUBL     BX, CX // how far back
	VPOR     Y0, Y11, Y11
	VPOR     Y1, Y11, Y11
	VPCMPEQB Y0, Y8, Y2
	VPCMPEQB Y1, Y8, Y3
	MASK(Y2, Y3, QUOTES)
	SHRXQ    CX, QUOTES, QUOTES
	VPCMPEQB Y0, Y9, Y2
	VPCMPEQB Y1, Y9, Y3
	VPSUBUSB Y0, Y10, Y0 // 0x9f less a byte has its top bit set if that is a control character
	VPSUBUSB Y1, Y10, Y1
	VPOR     Y0, Y2, Y2
	VPOR     Y1, Y3, Y3
	MASK(Y2, Y3, SPECIAL)
	SHRXQ    CX, SPECIAL, SPECIAL
	ORQ      ESCAPED, SPECIAL
	JNZ      special

list:
	MOVL    COUNT, AX
	SHRL    $1, AX
	LEAQ    (R14)(AX*stringEntry__size), STRING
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
	LEAQ (8*stringEntry__size)(STRING), STRING
	JNZ  eight

	ADDQ $64, AT
	CMPQ AT, text_len+16(FP)
	JB   block

	VPMOVMSKB Y11, AX
	TESTL     AX, AX
	SETEQ     INDEX(index_ascii)
	TESTL     $1, COUNT
	JNZ       invalid
	JMP       ·parse(SB)

special:
	MOVQ ESCAPED, DX // the byte to pass over, since it is escaped
	XORL ESCAPED, ESCAPED

nextSpecial:
	ANDNQ QUOTES, DX, QUOTES
	ANDNQ SPECIAL, DX, SPECIAL
	JZ    list
	TZCNTQ SPECIAL, BX
	BLSIQ SPECIAL, DX

	// After an even number of quotes it lies outside the strings, and is for parse to judge.
	BZHIQ   BX, QUOTES, CX
	POPCNTQ CX, CX
	ADDL    COUNT, CX
	SHRL    $1, CX
	JCC     nextSpecial

	ADDQ AT, BX
	CMPB (JSON)(BX*1), $'\\'
	JNE  invalid
	MOVB $1, stringEntry_escaped(R14)(CX*stringEntry__size)
	INCL CX
	MOVL CX, INDEX(index_marked)
	XORQ DX, SPECIAL
	ADDQ DX, DX
	ADCL $0, ESCAPED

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

#define NAMES  R9  // node.byBucket of the object in hand, or 0 if no field lies in it
#define CHILD  R10 // the node of the value in hand, or 0
#define FRAME  R11 // the first free entry of index.frames
#define SLOTS  R13
#define CLOSER R14 // the bracket that ends the container in hand
#define START  R15 // of the value in hand

// SKIP_SPACE steps over the byte at AT and goes to a label, if that byte is white space. Otherwise it gives up.
#define SKIP_SPACE(label) \
	MOVBLZX (JSON)(AT*1), AX;      \
	INCQ    AT;                     \
	CMPB    AX, $' ';               \
	JEQ     label;                  \
	JA      giveUp;                 \
	MOVL    $const_controlSpaces, CX; \
	BTL     AX, CX;                 \
	JCS     label;                  \
	JMP     giveUp

// SPAN sets DX to span(START, AT).
#define SPAN \
	MOVQ AT, DX;  \
	SHLQ $32, DX; \
	ORQ  START, DX

// JOIN_DIGITS sets DX to the number that the last AX bytes of X0 spell. It sums neighbours into pairs, fours and eights.
#define JOIN_DIGITS \
	VPAND      INDEX(index_lastBytes)(AX*1), X0, X0;              \
	VPAND      CONSTANT(vectorConstants_x0f), X0, X0;        \
	VPMADDUBSW CONSTANT(vectorConstants_tens), X0, X0;       \
	VPMADDWD   CONSTANT(vectorConstants_hundreds), X0, X0;   \
	VPACKUSDW  X0, X0, X0;                                        \
	VPMADDWD   CONSTANT(vectorConstants_tenThousands), X0, X0; \
	VMOVQ      X0, DX;                                            \
	MOVL       DX, AX;                                            \
	SHRQ       $32, DX;                                           \
	IMUL3Q     $100000000, AX, AX;                                \
	ADDQ       AX, DX

// func parse(s *Scanner, text string) (end int)
TEXT ·parse(SB), 0, $2048-32 // deepestIndexed frames
	MOVQ    s+0(FP), SCANNER
	MOVQ    Scanner_padded(SCANNER), JSON
	MOVQ    Scanner_slots(SCANNER), SLOTS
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
	SUBL    AT, CX                            // the key's length, plus 1
	MOVL    $8, AX
	CMPL    CX, AX
	CMOVLLT CX, AX
	MOVQ    -8(JSON)(BX*1), DX
	ANDQ    INDEX(index_lastBytes+8)(AX*1), DX // lastWord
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
	// This is Scanner.put, with the tag in BX and the payload in DX.
	MOVQ  node_slot(CHILD), AX
	MOVB  BX, (SLOTS)(AX*1)
	MOVQ  DX, 1(SLOTS)(AX*1)
	CMPQ (node_flat+8)(CHILD), $0
	JNE  noteFlat

valueEnd:
	CMPB (JSON)(AT*1), $','
	JEQ  nextItem
	CMPB (JSON)(AT*1), CLOSER
	JNE  spaceAfterValue

close:
	INCQ    AT
	TESTL   FRAME, FRAME
	JZ      done
	MOVL    CLOSER, BX
	SUBQ    $frame__size, FRAME
	MOVQ    frame_names(SP)(FRAME*1), NAMES
	MOVQ    frame_child(SP)(FRAME*1), CHILD
	MOVQ    frame_closer(SP)(FRAME*1), CLOSER
	TESTQ   CHILD, CHILD
	JZ      valueEnd
	MOVQ    frame_start(SP)(FRAME*1), START
	SPAN
	CMPB    BX, $'}'
	MOVL    $const_tagObject, BX
	JEQ     put
	MOVL    $const_tagArray, BX
	JMP     put

element:
	XORL CHILD, CHILD
	JMP  value

noString:
	CMPB AX, $' '
	JEQ  nextValue
	MOVQ AT, START
	CMPB AX, $'9'
	JA   keyword
	CMPB AX, $'0'
	JB   noDigit

number:
	// Adding 0x46 moves the digits to the top of the signed bytes. DX marks the other bytes of the next 32.
	VPADDB    (JSON)(AT*1), Y8, Y0
	VPCMPGTB  Y0, Y9, Y0
	VPMOVMSKB Y0, DX
	TZCNTL    DX, BX                // the digits before the point
	CMPB      (JSON)(AT*1), $'0'
	JBE       zeroOrNoDigit

integer:
	LEAQ (AT)(BX*1), CX
	CMPB (JSON)(CX*1), $'.'
	JEQ  fraction
	MOVQ CX, AT
	MOVBLZX (JSON)(AT*1), AX
	ORL  $0x20, AX
	CMPB AX, $'e'
	JEQ  exponent
	TESTQ CHILD, CHILD
	JZ   valueEnd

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
	JMP     otherNumber            // -0 is no integer

fraction:
	BLSRL   DX, DX
	TZCNTL  DX, DX
	ADDQ    DX, AT
	LEAQ    -1(DX), CX
	SUBQ    BX, CX               // the digits after the point
	JLE     giveUp
	MOVBLZX (JSON)(AT*1), AX
	ORL     $0x20, AX
	CMPB    AX, $'e'
	JEQ     exponent
	TESTQ   CHILD, CHILD
	JZ      valueEnd

	// As in Scanner.number, the quotient of two exact floats is correctly rounded.
	LEAL       -1(DX), AX
	CMPL       AX, $15
	JA         otherNumber
	VMOVDQU    -17(JSON)(AT*1), X0
	VMOVDQU    INDEX(index_lastBytes)(CX*1), X1
	VPBLENDVB  X1, -16(JSON)(AT*1), X0, X0     // the digits without the point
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
	VPADDB    (JSON)(AT*1), Y8, Y0
	VPCMPGTB  Y0, Y9, Y0
	VPMOVMSKB Y0, DX
	TZCNTL    DX, DX
	ADDQ      DX, AT
	DECL      DX
	CMPL      DX, $2
	JAE       giveUp
	TESTQ     CHILD, CHILD
	JZ        valueEnd

otherNumber:
	MOVB $1, INDEX(index_otherNumbers)
	JMP  literal

escapedString:
	DECQ START

literal:
	SPAN
	MOVL $const_tagLiteral, BX
	JMP  put

keyword:
	// The table is by the first letter, so that there is no branch between true and false.
	MOVL  AX, CX
	ORL   $0x20, CX
	CMPB  CX, $'{'
	JEQ   open
	ANDL  $(const_keywordCount-1), AX
	SHLL  $5, AX
	LEAQ  ·keywords(SB), CX
	ADDQ  AX, CX
	MOVQ  (JSON)(AT*1), AX
	ANDQ  keywordEntry_mask(CX), AX
	CMPQ  AX, keywordEntry_word(CX)
	JNE   giveUp
	MOVBLZX keywordEntry_size(CX), AX
	ADDQ  AX, AT
	TESTQ CHILD, CHILD
	JZ    valueEnd
	MOVBLZX keywordEntry_tag(CX), BX
	MOVQ  keywordEntry_payload(CX), DX
	JMP   put

open:
	CMPQ  FRAME, INDEX(index_mostFrameBytes)
	JEQ   giveUp
	MOVQ  NAMES, frame_names(SP)(FRAME*1)
	MOVQ  CHILD, frame_child(SP)(FRAME*1)
	MOVQ  CLOSER, frame_closer(SP)(FRAME*1)
	MOVQ  AT, frame_start(SP)(FRAME*1)
	ADDQ  $frame__size, FRAME
	LEAL  2(AX), CLOSER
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
	MOVQ node_below(CHILD), DX
	MOVQ (node_below+8)(CHILD), CX

forgetSlot:
	MOVQ -8(DX)(CX*8), AX
	MOVB $const_tagMissing, (SLOTS)(AX*1)
	DECQ CX
	JNZ  forgetSlot
	JMP  keyEnd

noteFlat:
	LEAQ   Scanner_flatKeys(SCANNER), CX
	MOVQ   8(CX), AX
	CMPQ   AX, 16(CX)
	JEQ    giveUp                    // the portable parser makes the slice grow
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
