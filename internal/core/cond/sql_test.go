package cond

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
)

func parsedSQL(t testing.TB, source string) sql.Expr {
	t.Helper()
	x, problem := sql.ParseExpr(source)
	if problem != nil {
		t.Fatalf("%s: %v", source, problem)
	}
	return x
}

func compiledSQL(t testing.TB, c *Compiler, source string) *Expr {
	t.Helper()
	x, problems := c.CompileSQL(parsedSQL(t, source), SQLScope{})
	if problems != nil {
		t.Fatalf("%s: %v", source, problems)
	}
	return x
}

// The functions that Flink has are compared with its answers in the conformance cases.
func TestSQLValues(t *testing.T) {
	for _, c := range [][2]string{
		{"count / 2", "1.5"},
		{"amount / 0", "null"},
		{"odd + 1", "9007199254740994"},
		{"ROUND(odd, -1)", "9007199254740990"},
		{"ROUND(2.675, 2)", "2.68"},
		{"ROUND(price, 400) + ROUND(price, -400)", "2.5"},
		{"CAST(huge AS VARCHAR) || '!' || price", `"18446744073709551615!2.5"`},
		{"CAST('9007199254740993' AS BIGINT)", "9007199254740993"},
		{"TRY_CAST('Inf' AS DOUBLE)", "null"},
		{"geo.country || `user-id`", `"FRu1"`},
		{"ARRAY[tags[1], tags[0], tags[3], items[2].n, geo['lat']]", `["a",null,null,2,1]`},
		{"amount IN list('ids')", "true"},
		{"none NOT IN list('ids')", "null"},
		{"CARDINALITY(list('ids'))", "3"},
		{"lookup('risk', amount).tier", `"gold"`},
		{"inCIDR(ip, list('nets')) AND NOT inCIDR(ip, '192.0.2.0/24')", "true"},
		{"_subject || _headers.`ce-id`", `"pay.eu7"`},
		{"_time - TIMESTAMP '1970-01-01 01:00:00'", `"1m30s"`},
		{"EXTRACT(MINUTE FROM _time - TIMESTAMP '1970-01-01 00:00:00')", "1"},
		{"_time > '1970-01-01'", "true"},
		{"CAST(_time AS DATE)", `"1970-01-01T00:00:00Z"`},
		{"HOUR(AT_TIMEZONE(_time, 'Asia/Tokyo'))", "10"},
		{"FLOOR(AT_TIMEZONE(_time, 'Asia/Kolkata') TO HOUR)", `"1970-01-01T00:30:00Z"`},
		{"DATE_TRUNC('day', AT_TIMEZONE(_time, 'America/New_York'))", `"1969-12-31T05:00:00Z"`},
		{"DATE_TRUNC('week', _time)", `"1969-12-29T00:00:00Z"`},
		{"CEIL(_time TO WEEK)", `"1970-01-04T00:00:00Z"`},
		{"type LIKE ''", "false"},
		{"CASE WHEN ok THEN 1 ELSE CAST(secret AS INT) END", "1"},

		{"CAST(secret AS INT) + 1", "error CAST(secret AS BIGINT): cannot read the string as BIGINT"},
		{"secret + type", "error secret + type: cannot apply + to string and string"},
		{"secret > _time", "error secret: cannot read the string as a timestamp such as '2026-01-31 12:00:00'"},
		{"NOT amount", "error amount: is int, not true or false"},
		{"max * max", "error max * max: the int overflows 64 bits"},
		{"TIMESTAMPADD(YEAR, max, _time)", "error TIMESTAMPADD('YEAR', max, _time): the time overflows 64 bits"},
		{"REPEAT(secret, max)", "error REPEAT(secret, max): cut off after 2000000 operations"},
		{"LPAD(secret, max, 'x')", "error LPAD(secret, max, 'x'): cut off after 2000000 operations"},
		{"REPLACE(REPEAT(secret, 9999), '', REPEAT(secret, 9999))", "error REPLACE(REPEAT(secret, 9999), '', REPEAT(secret, 9999)): cut off after 2000000 operations"},
		{"REGEXP_REPLACE(REPEAT(secret, 99999), 'h', '')", "error REGEXP_REPLACE(REPEAT(secret, 99999), 'h', ''): cut off after 2000000 operations"},
	} {
		x := compiledSQL(t, NewCompiler(event.NewSchema()), c[0])
		if got := outcome(x, sampleEnv(t, x)); got != c[1] {
			t.Errorf("%s gives %s, not %s", c[0], got, c[1])
		}
	}
}

func TestSQLProblems(t *testing.T) {
	for _, c := range [][2]string{
		{"1 < UPER(a)", "4 unknown function UPER (did you mean UPPER?)"},
		{"ABS(a, b) > 1", "0 ABS takes 1 argument, not 2"},
		{"UPPER(a + 1) = 'A'", "8 a + 1 is a number, which UPPER does not take here"},
		{"a + 'x' > 1", "4 'x' is a text; join texts with ||"},
		{"UPPER(a) = 1", "11 UPPER(a) is a string, but 1 is a number"},
		{"ok AND a + 1", "9 a + 1 is a number, not a condition"},
		{"_time > 'noon'", "8 'noon': cannot read the string as a timestamp"},
		{"SUM(a) > 1", "0 SUM reads many rows"},

		{"a LIKE 'x!' ESCAPE '!'", "7 the pattern ends with its escape character"},
		{"REGEXP(a, '(')", "10 bad regular expression"},
		{"list('a') IS NULL", "0 a named list can only stand after IN"},
		{`a IN list("b")`, "5 list takes a name in single quotes"},
		{"inCIDR(ip, '10.0.0/8')", "11 '10.0.0/8' is not a CIDR range"},
		{"DATE_TRUNC('eon', _time) IS NULL", "0 'eon' is no unit of time"},
		{"DATE_FORMAT(_time, 'YYYY') = ''", "19 DATE_FORMAT does not know YYYY"},
		{strings.Repeat("(", 30) + "a" + strings.Repeat(" BETWEEN b AND c)", 30), "the expression has over 10000 parts"},
	} {
		_, problems := NewChecker().CompileSQLCondition(parsedSQL(t, c[0]), SQLScope{})
		if len(problems) != 1 || !strings.Contains(fmt.Sprint(problems[0].Offset, " ", problems[0].Message), c[1]) {
			t.Errorf("%s gives %+v, not %s", c[0], problems, c[1])
		}
	}
}

func TestWhyQuotesSQL(t *testing.T) {
	for _, c := range [][2]string{
		{"ok AND amount BETWEEN 1 AND 9", "amount BETWEEN 1 AND 9: amount is 40"},
		{"NOT (none > 1)", "NOT (none > 1): none is NULL"},
		{"amount NOT IN (40, 41)", "amount NOT IN (40, 41): amount is 40"},
		{"UPPER(secret) LIKE 'A%'", "UPPER(secret) LIKE 'A%': secret is [redacted]"},
	} {
		x := compiledSQL(t, NewCompiler(event.NewSchema()), c[0])
		if got := x.Why(sampleEnv(t, x), func(name string) bool { return name == "secret" }); got != c[1] {
			t.Errorf("%s gives %q, not %q", c[0], got, c[1])
		}
	}
}

// A truth value of the twin is 0 for FALSE, 1 for NULL and 2 for TRUE, so that AND is the least and OR the greatest.
type twinCondition func(a, b int) int

// randomSQLCondition reads a and b, which are NULL if they are 0.
func randomSQLCondition(random *rand.Rand, depth int) (string, twinCondition) {
	known := func(holds bool, operands ...int) int {
		if min(operands[0], operands[len(operands)-1]) == 0 {
			return 1
		}
		return map[bool]int{true: 2}[holds]
	}
	if c := 1 + random.IntN(3); depth == 0 {
		leaves := []struct {
			source string
			twin   twinCondition
		}{
			{fmt.Sprint("a = ", c), func(a, _ int) int { return known(a == c, a) }},
			{fmt.Sprint("b > ", c), func(_, b int) int { return known(b > c, b) }},
			{"a <> b", func(a, b int) int { return known(a != b, a, b) }},
			{fmt.Sprintf("b IN (1, %d)", c), func(_, b int) int { return known(b == 1 || b == c, b) }},
			{fmt.Sprintf("a IN (%d, b)", c), func(a, b int) int { return max(known(a == c, a), known(a == b, a, b)) }},
			{fmt.Sprintf("a NOT IN (%d, NULL)", c), func(a, _ int) int { return 2 - max(known(a == c, a), 1) }},
			{"a BETWEEN b AND 2", func(a, b int) int { return min(known(a >= b, a, b), known(a <= 2, a)) }},
			{"a IS NULL", func(a, _ int) int { return known(a == 0, 1) }},
			{"a IS DISTINCT FROM b", func(a, b int) int { return known(a != b, 1) }},
			{"a = NULL", func(int, int) int { return 1 }},
		}
		leaf := leaves[random.IntN(len(leaves))]
		return leaf.source, leaf.twin
	}
	left, l := randomSQLCondition(random, random.IntN(depth))
	right, r := randomSQLCondition(random, random.IntN(depth))
	switch random.IntN(4) {
	case 0:
		return "NOT (" + left + ")", func(a, b int) int { return 2 - l(a, b) }
	case 1:
		return "(" + left + ") = (" + right + ")", func(a, b int) int { return known(l(a, b) == r(a, b), 1-l(a, b)%2, 1-r(a, b)%2) }
	case 2:
		return "(" + left + ") OR (" + right + ")", func(a, b int) int { return max(l(a, b), r(a, b)) }
	}
	return "(" + left + ") AND (" + right + ")", func(a, b int) int { return min(l(a, b), r(a, b)) }
}

func TestThreeValuedLogicAgreesWithItsTwin(t *testing.T) {
	random, compiler := rand.New(rand.NewPCG(3, 3)), NewCompiler(event.NewSchema())
	var conditions []*Expr
	var twins []twinCondition
	for range 400 {
		source, twin := randomSQLCondition(random, random.IntN(5))
		conditions, twins = append(conditions, compiledSQL(t, compiler, source)), append(twins, twin)
	}
	index, ruledOut := NewIndex(conditions), 0
	for both := range 16 {
		a, b := both/4, both%4
		env := &Env{Event: scan(t, strings.ReplaceAll(fmt.Sprintf(`{"a":%d,"b":%d}`, a, b), "0", "null"), conditions...)}
		candidates := map[int]bool{}
		for _, at := range index.Candidates(env.Event, new([]int32)) {
			candidates[int(at)] = true
		}
		ruledOut += len(conditions) - len(candidates)
		for i, x := range conditions {
			want := []string{"false", "null", "true"}[twins[i](a, b)]
			holds, _ := x.Test(env)
			if got := outcome(x, env); got != want || holds != (want == "true") || holds && (!candidates[i] || NewPrefilter([]*Expr{x}).Rejects(env)) {
				t.Fatalf("for %s, %s gives %s and the test %v, not %s", env.Event.Raw(), x.Source(), got, holds, want)
			}
		}
	}
	if ruledOut == 0 {
		t.Error("the index rules out nothing")
	}
}

func FuzzSQL(f *testing.F) {
	for name, function := range sqlFunctions {
		f.Add(name + "(" + strings.Join([]string{"text", "count", "-max", "_time"}[:len(function.params)], ", ") + ")")
	}
	f.Add("CASE WHEN text LIKE type ESCAPE '!' THEN ROUND(long, -max) ELSE CAST(geo AS DECIMAL(5, 2)) END")
	f.Fuzz(func(t *testing.T, source string) {
		parsed, problem := sql.ParseExpr(source)
		if problem != nil {
			return
		}
		if x, problems := NewCompiler(event.NewSchema()).CompileSQL(parsed, SQLScope{}); problems == nil {
			env := sampleEnv(t, x)
			if got := outcome(x, env); strings.HasPrefix(got, "error") && strings.Contains(got, "hunter2") && !strings.Contains(source, "hunter2") {
				t.Errorf("%s shows a value: %s", source, got)
			}
			x.Why(env, nil)
		}
	})
}
