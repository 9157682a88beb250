package cond

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// matcher is a regular expression and what it costs.
type matcher struct {
	*regexp.Regexp
	size  int // instructions in its program; a search takes time in proportion
	bytes int // about the memory that compiling it takes
}

// These bound the regular expressions of one expression together. Package regexp's own limits allow hundreds of megabytes.
const (
	maxRegexpSize  = 20_000
	maxRegexpBytes = 16 << 20
)

// compileRegexp estimates the cost of each stage before running it, and refuses what is too large.
// After an error, m still holds the cost of the work done.
func compileRegexp(source string) (m matcher, err error) {
	const baseBytes, instructionBytes = 2 << 10, 100
	tooLarge := &syntax.Error{Code: syntax.ErrLarge, Expr: source}
	parsing := classBytes(source)
	if parsing > maxRegexpBytes {
		return m, tooLarge
	}
	m.bytes = parsing
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return m, err
	}
	size := programSize(tree)
	if size > maxRegexpSize {
		return m, tooLarge
	}
	bytes := parsing + baseBytes + size*instructionBytes + onePassBytes(tree)
	if bytes > maxRegexpBytes {
		return m, tooLarge
	}
	compiled, err := regexp.Compile(source)
	return matcher{compiled, size, bytes}, err
}

var (
	ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)
	// wideRange captures the end of a range, where that lies beyond ASCII.
	wideRange = regexp.MustCompile(`-(?:\\x\{([[:xdigit:]]+)\}|([^[:ascii:]]))`)
)

// classBytes is the cost of the character classes that the parser expands. Each \pL becomes a table. A range that
// ignores case is walked letter by letter, which takes time and not memory, but is counted as bytes too.
func classBytes(source string) int {
	const tableBytes, letterBytes, lastCased = 6 << 10, 4, 0x1e943
	bytes := tableBytes * (strings.Count(source, `\p`) + strings.Count(source, `\P`))
	if !ignoresCase.MatchString(source) {
		return bytes
	}
	for _, found := range wideRange.FindAllStringSubmatch(source, -1) {
		end, _ := strconv.ParseUint(found[1], 16, 32)
		for _, r := range found[2] {
			end = uint64(r)
		}
		bytes += letterBytes * int(min(end, lastCased))
	}
	return bytes
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size = 1 + (size-1)*max(re.Min, re.Max, 1)
	}
	return size
}

// onePassBytes bounds the extra one-pass program that package regexp builds for a short expression that begins with ^.
// Each instruction in it copies its own ranges or, if it has none, all the ranges that may come next.
func onePassBytes(re *syntax.Regexp) int {
	const longest, boundBytes = 1000, 6
	program, err := syntax.Compile(re.Simplify())
	if err != nil || len(program.Inst) >= longest || program.StartCond()&syntax.EmptyBeginText == 0 {
		return 0
	}
	all, bounds := rangeBounds(re), 0
	for _, instruction := range program.Inst {
		bounds += cmp.Or(len(instruction.Rune), all)
	}
	return bounds * boundBytes
}

// rangeBounds counts the two ends of each range in a class, and of the first letter of each literal.
func rangeBounds(re *syntax.Regexp) int {
	bounds := len(re.Rune)
	if re.Op == syntax.OpLiteral {
		bounds = 2
	}
	for _, sub := range re.Sub {
		bounds += rangeBounds(sub)
	}
	return bounds
}

// regexpFor returns a function that gives arg's regular expression and charges for searching text with it.
// A literal is compiled here, and anything else at each call.
func (r *resolver) regexpFor(arg *node) func(env *Env, n *node, text, source string) *regexp.Regexp {
	const compileCost = 20 // for each byte of source and each instruction
	var fixed matcher
	if arg.isText() && !r.regexpsTooLarge() {
		var err error
		fixed, err = compileRegexp(arg.value.Text)
		if err != nil {
			r.report(arg.offset, "bad regular expression: %s", shorten(strings.TrimPrefix(err.Error(), "error parsing regexp: "), 200))
		}
		r.regexps += fixed.size
		r.regexpBytes += fixed.bytes
		if r.regexpsTooLarge() {
			r.report(arg.offset, "the regular expressions are too large together; use smaller counts, fewer Unicode classes, or a list")
		}
	}
	return func(env *Env, n *node, text, source string) *regexp.Regexp {
		m := fixed
		if m.Regexp == nil && env.charge(n, compileCost*len(source)) {
			var err error
			m, err = compileRegexp(source)
			if err != nil {
				env.fail(n, "the string is not a regular expression")
			}
			env.charge(n, compileCost*m.size+m.bytes/bytesPerUnit)
		}
		if !env.chargeText(n, (len(text)+1)*m.size) {
			return nil
		}
		return m.Regexp
	}
}

func (r *resolver) regexpsTooLarge() bool {
	return r.regexps > maxRegexpSize || r.regexpBytes > maxRegexpBytes
}

func (r *resolver) matches(arg *node) holdsFunc {
	compiled := r.regexpFor(arg)
	return func(env *Env, n *node, a, b value) bool {
		if a.Kind != event.String || b.Kind != event.String {
			env.notTexts(n, a, b)
			return false
		}
		re := compiled(env, n, a.Text, b.Text)
		return re != nil && re.MatchString(a.Text)
	}
}

// prepareExtract gives the first group, or the whole match if there is no group.
func prepareExtract(r *resolver, call *node) applyFunc {
	compiled := r.regexpFor(call.args[1])
	return func(env *Env, n *node, args []value) value {
		text := args[0].Text
		re := compiled(env, n, text, args[1].Text)
		if re == nil {
			return value{}
		}
		found, group := re.FindStringSubmatchIndex(text), 2*min(re.NumSubexp(), 1)
		if found == nil || found[group] < 0 {
			return value{}
		}
		return event.StringValue(text[found[group]:found[group+1]])
	}
}
