package cond

import (
	"net/netip"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// networks is a set of address ranges. A test costs one hash look-up for each
// prefix length in use, however many ranges there are.
type networks struct {
	// counts has how many of the texts mean each range.
	counts  map[netip.Prefix]int
	lengths prefixLengths
}

// prefixLengths has those in use for IPv4 and for IPv6. Adding to a copy leaves the original as it is.
type prefixLengths [2][]int

func (p *prefixLengths) add(prefix netip.Prefix) {
	if lengths := &p[family(prefix.Addr())]; !slices.Contains(*lengths, prefix.Bits()) {
		*lengths = append(slices.Clip(*lengths), prefix.Bits())
	}
}

// anyAround reports whether one of the ranges of these lengths around an address passes a test.
func (p *prefixLengths) anyAround(addr netip.Addr, test func(netip.Prefix) bool) bool {
	return slices.ContainsFunc(p[family(addr)], func(bits int) bool { return test(netip.PrefixFrom(addr, bits).Masked()) })
}

func family(addr netip.Addr) int {
	if addr.Is4() {
		return 0
	}
	return 1
}

// parseNetwork reads a CIDR range or a single address. IPv4 written as IPv6 is IPv4.
func parseNetwork(text string) (netip.Prefix, bool) {
	const mappedBits = 96
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		addr, ok := parseAddress(text)
		return netip.PrefixFrom(addr, addr.BitLen()), ok
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), true
}

func parseAddress(text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(text)
	return addr.Unmap().WithZone(""), err == nil
}

// add reports whether text is a range or an address.
func (s *networks) add(text string) bool {
	prefix, ok := parseNetwork(text)
	if !ok {
		return false
	}
	if s.counts == nil {
		s.counts = map[netip.Prefix]int{}
	}
	s.counts[prefix]++
	s.lengths.add(prefix)
	return true
}

func (s *networks) contains(addr netip.Addr) bool {
	return s.lengths.anyAround(addr, func(prefix netip.Prefix) bool { return s.counts[prefix] > 0 })
}

func prepareInCIDR(r *resolver, call *node) applyFunc {
	fixed := r.literalNetworks(call.args[1])
	return func(env *Env, n *node, args []value) value {
		addr, ok := parseAddress(args[0].Text)
		switch ranges := args[1]; {
		case !ok:
			return env.fail(n, "the string is not an IP address")
		case fixed != nil:
			return event.BoolValue(fixed.contains(addr))
		case ranges.Kind == kindNamed:
			return event.BoolValue(env.list(n, ranges.Text).hasAddress(addr))
		case isList(ranges):
			return env.inAnyRange(n, addr, env.elements(n, ranges))
		}
		return env.inAnyRange(n, addr, args[1:])
	}
}

// literalNetworks checks the ranges that are written out, and returns nil unless all are.
func (r *resolver) literalNetworks(arg *node) *networks {
	ranges := []*node{arg}
	if arg.form == formArray {
		ranges = arg.args
	}
	fixed, complete := &networks{}, true
	for _, n := range ranges {
		if !n.constant {
			complete = false
		} else if !n.isText() || !fixed.add(n.value.Text) {
			r.report(n.offset, `%s is not a CIDR range; write one such as "10.0.0.0/8"`, shorten(n.source(), 60))
		}
	}
	if !complete {
		return nil
	}
	return fixed
}

func (env *Env) inAnyRange(n *node, addr netip.Addr, ranges []value) value {
	const parseCost = 8
	for _, v := range ranges {
		if !env.charge(n, parseCost+len(v.Text)/bytesPerUnit) || isNil(v) {
			continue
		}
		prefix, ok := parseNetwork(v.Text)
		if !ok || v.Kind != event.String {
			return env.fail(n, "the %s is not a CIDR range", typeName(v))
		}
		if prefix.Contains(addr) {
			return event.BoolValue(true)
		}
	}
	return event.BoolValue(false)
}
