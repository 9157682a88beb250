package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// queryConfig runs one query. more are further keys of its rule, each after a comma.
func queryConfig(t testing.TB, query, more string) engine.Config {
	t.Helper()
	return configOf(t, fmt.Sprintf("{id: q, sql: %q%s}", query, more))
}

// tableRow is an event as the twins see it. k and x may be nil.
type tableRow struct {
	n, ms int
	k, x  any
}

func randomTable(random *rand.Rand, count int) (rows []tableRow, messages []engine.Message) {
	ms := 0
	for n := range count {
		if n/40%4 != 3 { // the others make a long run of one time
			ms += []int{0, 0, 1, 100, 500, 1000, 4000}[random.IntN(7)]
		}
		row := tableRow{n, ms, []any{"p", "p", "null", 7, nil}[random.IntN(5)], []any{nil, 1, 2, 3, -5, 8}[random.IntN(6)]}
		data, _ := json.Marshal(map[string]any{"n": n, "ts": epoch + ms, "k": row.k, "x": row.x})
		rows, messages = append(rows, row), append(messages, engine.Message{Data: data, Position: uint64(n + 1)})
	}
	return rows, messages
}

// twinAggregates are given the values that are not NULL.
var twinAggregates = map[string]func(xs []int) any{
	"COUNT(x)":          func(xs []int) any { return len(xs) },
	"COUNT(DISTINCT x)": func(xs []int) any { return len(slices.Compact(slices.Sorted(slices.Values(xs)))) },
	"SUM(x)":            unlessEmpty(func(xs []int) any { return sumOf(xs) }),
	"AVG(x)":            unlessEmpty(func(xs []int) any { return float64(sumOf(xs)) / float64(len(xs)) }),
	"MIN(x)":            unlessEmpty(func(xs []int) any { return slices.Min(xs) }),
	"MAX(x)":            unlessEmpty(func(xs []int) any { return slices.Max(xs) }),
	"FIRST_VALUE(x)":    unlessEmpty(func(xs []int) any { return xs[0] }),
	"LAST_VALUE(x)":     unlessEmpty(func(xs []int) any { return xs[len(xs)-1] }),
	"SUM(x) FILTER (WHERE x > 1)": func(xs []int) any {
		return unlessEmpty(func(xs []int) any { return sumOf(xs) })(slices.DeleteFunc(xs, func(x int) bool { return x <= 1 }))
	},
}

func sumOf(xs []int) (sum int) {
	for _, x := range xs {
		sum += x
	}
	return sum
}

func unlessEmpty(of func([]int) any) func([]int) any {
	return func(xs []int) any {
		if len(xs) == 0 {
			return nil
		}
		return of(xs)
	}
}

func randomAggregate(random *rand.Rand) (call string, of func([]tableRow) any) {
	call = slices.Sorted(maps.Keys(twinAggregates))[random.IntN(len(twinAggregates))]
	return call, func(rows []tableRow) any {
		var xs []int
		for _, row := range rows {
			if x, ok := row.x.(int); ok {
				xs = append(xs, x)
			}
		}
		return twinAggregates[call](xs)
	}
}

func rowsWhere(rows []tableRow, keep func(tableRow) bool) []tableRow {
	return slices.DeleteFunc(slices.Clone(rows), func(row tableRow) bool { return !keep(row) })
}

// randomOver returns a call, and what it gives for the row at an index of its partition.
func randomOver(random *rand.Rand) (call string, of func(partition []tableRow, at int) any) {
	const over = " OVER (PARTITION BY k ORDER BY ts "
	call, aggregate := randomAggregate(random)
	rows, ms := random.IntN(4), []int{0, 500, 1000, 6000}[random.IntN(4)]
	switch random.IntN(7) {
	case 0:
		return fmt.Sprintf("LAG(x, %d, -n)%s)", rows, over), func(partition []tableRow, at int) any {
			if at < rows {
				return -partition[at].n
			}
			return partition[at-rows].x
		}
	case 1:
		return "ROW_NUMBER()" + over + ")", func(_ []tableRow, at int) any { return at + 1 }
	case 2:
		return fmt.Sprintf("%s%sROWS %d PRECEDING)", call, over, rows), func(partition []tableRow, at int) any { return aggregate(partition[max(at-rows, 0) : at+1]) }
	case 3:
		return call + over + "ROWS UNBOUNDED PRECEDING)", func(partition []tableRow, at int) any { return aggregate(partition[:at+1]) }
	case 4:
		call, ms = call+over+")", 1<<30
	default:
		call += fmt.Sprintf("%sRANGE INTERVAL '%g' SECOND PRECEDING)", over, float64(ms)/1000)
	}
	return call, func(partition []tableRow, at int) any {
		return aggregate(rowsWhere(partition, func(row tableRow) bool { return partition[at].ms-ms <= row.ms && row.ms <= partition[at].ms }))
	}
}

// checkAgainstTwin also requires the same records from one batch as from many with restores between them.
func checkAgainstTwin(t *testing.T, random *rand.Rand, query string, messages []engine.Message, want []map[string]any) {
	t.Helper()
	config := queryConfig(t, query, "")
	f := newFeeder(t, config)
	whole, err := f.Process(messages)
	must(t, err)
	whole = append(whole, f.End()...)
	var got, wanted []string
	for _, record := range whole {
		var fields struct{ Data map[string]any }
		must(t, json.Unmarshal(record.JSON, &fields))
		got = append(got, fmt.Sprint(fields.Data))
	}
	for _, row := range want {
		wanted = append(wanted, fmt.Sprint(row))
	}
	sameLines(t, query, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(wanted)))

	f = newFeeder(t, config)
	var pieces []engine.Record
	for batch := range slices.Chunk(messages, 10+random.IntN(30)) {
		records, err := f.Process(batch)
		must(t, err)
		config.Workers = 1 + random.IntN(3)
		f.Engine, err = engine.Restore(config, f.Snapshot(true).Encode())
		must(t, err)
		pieces = append(pieces, records...)
	}
	fields := []string{"id", "key", "time", "data"}
	sameLines(t, query+", with restores", strings.Split(pick(t, append(pieces, f.End()...), fields...), "\n"), strings.Split(pick(t, whole, fields...), "\n"))
}

func TestFramesAgreeWithTheirTwin(t *testing.T) {
	for seed := range seeds(40) {
		random := rand.New(rand.NewPCG(seed, 19))
		rows, messages := randomTable(random, 200)
		query, want := "SELECT n, k", make([]map[string]any, len(rows))
		for i, row := range rows {
			want[i] = map[string]any{"n": row.n, "k": row.k}
		}
		for _, name := range []string{"a", "b", "c"}[:1+random.IntN(3)] {
			call, of := randomOver(random)
			query += ", " + call + " AS " + name
			for i, row := range rows {
				partition := rowsWhere(rows, func(other tableRow) bool { return other.k == row.k })
				want[i][name] = of(partition, slices.Index(partition, row))
			}
		}
		checkAgainstTwin(t, random, query+" FROM events", messages, want)
	}
}

func TestGroupsAgreeWithTheirTwin(t *testing.T) {
	for seed := range seeds(20) {
		random := rand.New(rand.NewPCG(seed, 20))
		rows, messages := randomTable(random, 200)
		slide := 1 + random.IntN(4)
		size, offset := slide+random.IntN(2)*random.IntN(8), random.IntN(13)-6
		window := fmt.Sprintf("HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND, INTERVAL '%d' SECOND)", slide, size, offset)
		if size == slide {
			window = fmt.Sprintf("TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND)", size, offset)
		}
		call, of := randomAggregate(random)
		var want []map[string]any
		for start := -size; start*1000 <= rows[len(rows)-1].ms; start++ {
			for _, k := range []any{"p", "null", 7, nil} {
				group := rowsWhere(rows, func(row tableRow) bool { return row.k == k && start*1000 <= row.ms && row.ms < (start+size)*1000 })
				if (epoch/1000+start-offset)%slide == 0 && len(group) > 1 {
					want = append(want, map[string]any{"k": k, "a": of(group), "began": clock(time.Duration(start) * s).UTC().Format(time.RFC3339)})
				}
			}
		}
		query := fmt.Sprintf("SELECT k, %s AS a, window_start AS began FROM TABLE(%s) GROUP BY window_start, window_end, k HAVING COUNT(*) > 1", call, window)
		checkAgainstTwin(t, random, query, messages, want)
	}
}
