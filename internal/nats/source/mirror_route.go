package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/partition"
)

// route returns the transforms that put a partition's number in front of each subject: those that NATS applies as it copies,
// which are also its filters, and any that it then applies as it stores.
//
// It uses a single filter where it can. With several, a mirror that lags searches the subjects of a whole block of its
// origin for each message. If the filter's > begins at the partition's token, copying cuts off the tokens before it, and
// storing puts them back. In between, the partition's token is the first, which partition(n,0) hashes even inside a >.
func (m *mirror) route() (copying []jetstream.SubjectTransformConfig, storing *jetstream.SubjectTransformConfig) {
	filter := m.copied[0]
	tokens := strings.Split(filter, ".")
	if len(m.copied) > 1 || slices.Index(tokens, ">")+1 != m.partitions.Token || slices.Contains(tokens, "*") {
		return m.transformsByLength(), nil
	}
	return []jetstream.SubjectTransformConfig{{Source: filter, Destination: ">"}},
		&jetstream.SubjectTransformConfig{Source: ">", Destination: fmt.Sprintf("{{partition(%d,0)}}.%s", m.partitions.Count, filter)}
}

// transformsByLength returns a transform for each length of subject up to the token, since a wildcard can be hashed only by itself.
func (m *mirror) transformsByLength() (all []jetstream.SubjectTransformConfig) {
	for _, filter := range m.copied {
		tokens := strings.Split(filter, ".")
		for tokens[len(tokens)-1] == ">" && len(tokens) <= m.partitions.Token {
			tokens[len(tokens)-1] = "*"
			all = append(all, m.transform(tokens))
			tokens = append(tokens, ">")
		}
		all = append(all, m.transform(tokens))
	}
	return all
}

func (m *mirror) transform(tokens []string) jetstream.SubjectTransformConfig {
	filter := strings.Join(tokens, ".")
	destination, wildcards := []string{strconv.Itoa(partition.OfSubject(m.partitions, filter))}, 0
	for i, token := range tokens {
		if token == "*" {
			wildcards++
			token = fmt.Sprintf("{{wildcard(%d)}}", wildcards)
			if i+1 == m.partitions.Token {
				destination[0] = fmt.Sprintf("{{partition(%d,%d)}}", m.partitions.Count, wildcards)
			}
		}
		destination = append(destination, token)
	}
	return jetstream.SubjectTransformConfig{Source: filter, Destination: strings.Join(destination, ".")}
}

func (m *mirror) warnOfFilters() {
	copying, _ := m.route()
	if len(copying) == 1 {
		return
	}
	filters := make([]string, len(copying))
	for i, transform := range copying {
		filters[i] = transform.Source
	}
	m.conn.Log.Warn("with many keys, NATS copies a backlog into partitions very slowly through several filters; "+
		"give the source one subject with a * for its token", "source", m.source, "filters", strings.Join(filters, " "))
}
