package cond

import (
	"fmt"
	"slices"
)

// Screen rules out many conditions at once. They share parts, such as amount > 20 * usual and amount > 50 * usual,
// that differ at most in one number, on which the part's result depends in one direction.
type Screen struct {
	// Bounds has each shared part with its least number and with its greatest. If both fail, so do all between.
	Bounds [][2]*Expr
}

// partFamily is the parts of conditions that differ at most in one number.
type partFamily struct {
	members         int
	least, greatest *node
	low, high       value
}

// Screens returns the screen of each condition, or nil where it has none. Conditions read the event alone, and may be nil.
func (c *Compiler) Screens(conds []*Expr) []*Screen {
	families, ofCondition := map[string]*partFamily{}, make([][]string, len(conds))
	for i, x := range conds {
		if x == nil {
			continue
		}
		for _, part := range x.root.parts(formAnd) {
			name, number := familyOf(part)
			if families[name] == nil {
				families[name] = &partFamily{least: part, greatest: part, low: number, high: number}
			}
			families[name].add(part, number)
			ofCondition[i] = append(ofCondition[i], name)
		}
	}
	screens, known := make([]*Screen, len(conds)), map[string]*Screen{}
	for i, names := range ofCondition {
		names = slices.DeleteFunc(names, func(name string) bool { return families[name].members <= fewConditions })
		key := fmt.Sprintf("%q", names)
		if known[key] == nil && len(names) > 0 {
			known[key] = &Screen{}
			for _, name := range names {
				known[key].Bounds = append(known[key].Bounds, [2]*Expr{c.intern(families[name].least), c.intern(families[name].greatest)})
			}
		}
		screens[i] = known[key]
	}
	return screens
}

func (f *partFamily) add(part *node, number value) {
	f.members++
	if isNil(number) {
		return
	}
	if compareNumbers(number, f.low) == less {
		f.least, f.low = part, number
	}
	if compareNumbers(number, f.high) == greater {
		f.greatest, f.high = part, number
	}
}

// familyOf returns a text that is the same for the members of a part's family, and the part's number, or nil.
func familyOf(part *node) (string, value) {
	if part.form == formBinary && slices.Contains([]string{"<", "<=", ">", ">="}, part.name) {
		if name, number := withoutNumber(part); !isNil(number) {
			return name, number
		}
	}
	return part.String(), value{}
}

// withoutNumber finds a constant under a binary operator that only +, - and * lie above.
func withoutNumber(n *node) (name string, number value) {
	for i, arg := range slices.Backward(n.args) {
		inner, found := "", value{}
		if arg.constant && arg.value.IsNumber() {
			inner, found = fmt.Sprint("number ", arg.value.Kind), arg.value // integers and fractions round differently
		} else if arg.form == formBinary && slices.Contains([]string{"+", "-", "*"}, arg.name) {
			inner, found = withoutNumber(arg)
		}
		if !isNil(found) {
			return fmt.Sprintf("%s %d %q (%s)", n.name, i, n.args[1-i], inner), found
		}
	}
	return "", value{}
}
