package sql

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
)

// literal returns nil if none comes next.
func (p *parser) literal() Expr {
	switch at := p.token.At; {
	case p.token.kind == numberToken:
		return p.number(at, "")
	case p.token.kind == textToken:
		return &Literal{at, event.StringValue(p.advance().text)}
	case p.skip("NULL"):
		return &Literal{At: at}
	case p.sees("TRUE") || p.sees("FALSE"):
		return &Literal{at, event.BoolValue(p.advance().upper == "TRUE")}
	case p.sees("INTERVAL") && (p.peek().kind == textToken || p.peek().kind == numberToken):
		return &Literal{at, event.Value{Kind: event.Duration, Bits: uint64(p.interval())}}
	case (p.sees("TIMESTAMP") || p.sees("DATE")) && p.peek().kind == textToken:
		p.advance()
		return &Literal{at, event.Value{Kind: event.Time, Bits: uint64(p.timestamp())}}
	}
	return nil
}

func (p *parser) number(at At, sign string) Expr {
	text := sign + p.advance().text
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return &Literal{at, event.IntValue(n)}
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return &Literal{at, event.UintValue(n)}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.ContainsAny(text, "xX_") {
		p.fail(at, "%.40s is not a number that fits in 64 bits; for a length of time write INTERVAL '5' MINUTE, and put a name in backticks", text)
	}
	return &Literal{at, event.FloatValue(f)}
}

func (p *parser) timestamp() int64 {
	text := p.advance()
	for _, layout := range []string{timestampLayout, timestampLayout + "Z07:00", time.RFC3339Nano, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text.text); err == nil && time.Unix(0, t.UnixNano()).Equal(t) {
			return t.UnixNano()
		}
	}
	p.fail(text.At, "expected a time from 1678 to 2261, as in '2024-05-31 23:59:00'")
	return 0
}

// intervalLength reads what follows INTERVAL.
func (p *parser) intervalLength() time.Duration {
	const longestAmount = 40
	amount := p.token
	if amount.kind != textToken && amount.kind != numberToken {
		p.unexpected("a number in quotes, as in INTERVAL '5' MINUTE")
	}
	p.advance()
	digits, plain := strings.TrimSpace(amount.text), func(r rune) bool { return strings.ContainsRune("+-.0123456789", r) }
	length := new(big.Rat)
	if len(digits) > longestAmount || strings.TrimFunc(digits, plain) != "" {
		length = nil
	} else {
		length, _ = length.SetString(digits)
	}
	if length == nil {
		p.fail(amount.At, "expected one number in the quotes and one unit after them, as in INTERVAL '90' MINUTE")
		return 0
	}
	length.Mul(length, big.NewRat(int64(p.intervalUnit()), 1))
	whole := new(big.Int).Quo(length.Num(), length.Denom())
	if whole.CmpAbs(big.NewInt(math.MaxInt64/2)) > 0 {
		p.fail(amount.At, "the interval is over 146 years; shorten it")
	}
	return time.Duration(whole.Int64())
}

func (p *parser) intervalUnit() time.Duration {
	name := strings.TrimSuffix(p.token.upper, "S")
	if name == "MONTH" || name == "QUARTER" || name == "YEAR" {
		p.fail(p.token.At, "an interval of months or years is not supported, since their length varies; write days, as in INTERVAL '30' DAY")
	}
	for _, unit := range units {
		if unit.name == name {
			p.advance()
			if p.skip("(") { // Flink needs a precision for three digits or more
				shortList(p, p.count)
				p.expect(")")
			}
			return unit.length
		}
	}
	p.unexpected("MILLISECOND", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK")
	return 0
}
