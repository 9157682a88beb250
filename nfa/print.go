package nfa

import (
	"fmt"
	"strings"
	"time"

	"github.com/cepd/cepd/pattern"
)

// String lists each step with the ways out of it.
func (p *Program) String() string {
	var out strings.Builder
	out.WriteString("start\n")
	p.printWays(&out, p.start)
	for i, s := range p.steps {
		fmt.Fprintf(&out, "%d %s", i, s.Name)
		if count := s.levels[len(s.levels)-1]; count.Max == pattern.Unbounded {
			fmt.Fprintf(&out, " {%d,}", count.Min)
		} else if count.Repeats() {
			fmt.Fprintf(&out, " {%d,%d}", count.Min, count.Max)
		}
		if s.where != always {
			fmt.Fprintf(&out, " where %s", p.conditions[s.where].Source)
		}
		out.WriteByte('\n')
		for _, f := range p.fans[s.firstFan:s.endFan] {
			p.printWays(&out, f.ways)
		}
	}
	if p.within != Never {
		fmt.Fprintf(&out, "within %v\n", time.Duration(p.within))
	}
	if p.skip != pattern.NoSkip {
		out.WriteString(string(p.skip))
		if p.skipStep != none {
			out.WriteString(" " + p.steps[p.skipStep].Name)
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func (p *Program) printWays(out *strings.Builder, ways []way) {
	for _, w := range ways {
		if w.to == finish {
			out.WriteString("  finish")
		} else {
			fmt.Fprintf(out, "  %s -> %s", [...]string{strict: "strict", relaxed: "relaxed", everyEvent: "any"}[w.contiguity], p.steps[w.to].Name)
		}
		if w.repeats {
			fmt.Fprintf(out, ", repeats level %d", w.level)
		}
		if w.limit != Never {
			fmt.Fprintf(out, ", within %v", time.Duration(w.limit))
		}
		if w.leavesGreedy {
			out.WriteString(", yields to its own step")
		}
		p.printSteps(out, "yields to", w.omitsGreedy)
		p.printSteps(out, "notNext", w.notNext)
		p.printSteps(out, "notNext from the minimum", w.notNextRepeat)
		p.printSteps(out, "notFollowedBy", w.notFollowedBy)
		for _, until := range w.untilCloses {
			fmt.Fprintf(out, ", closed by %s", p.conditions[until].Source)
		}
		for _, until := range w.untilBlocks {
			fmt.Fprintf(out, ", blocked by %s", p.conditions[until].Source)
		}
		out.WriteByte('\n')
	}
}

func (p *Program) printSteps(out *strings.Builder, label string, steps []int) {
	for _, step := range steps {
		fmt.Fprintf(out, ", %s %s", label, p.steps[step].Name)
	}
}
