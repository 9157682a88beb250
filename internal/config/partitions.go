package config

import (
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
)

const (
	mostPartitions = 1024
	mostTokens     = 16
)

func (r fileReader) partitions(v yamlfile.Value) Partitions {
	const example = "`partitions: {count: 16, token: 2, by: card}`"
	var p Partitions
	fields := keys{
		"count": r.number(&p.Count, 1, mostPartitions),
		"token": r.number(&p.Token, 1, mostTokens),
		"by":    r.expression(&p.By, func(text string) []pattern.Problem { return engine.Partition{By: text, Token: 1}.Validate() }),
	}.section(v, example)
	if len(fields) < 3 && !v.Faulty() {
		v.Report("partitions needs how many there are, which token of the subject decides, and the field that it carries, as in %s", example)
	}
	return p
}

// checkToken refuses a token that no event of one of the source's subjects could have.
func checkToken(partitions yamlfile.Value, s Source) {
	for _, filter := range s.Subjects {
		if tokens := strings.Split(filter, "."); len(tokens) < s.Partitions.Token && tokens[len(tokens)-1] != ">" {
			partitions.Report("the subject %s has no token %d; count the words between its dots from 1", filter, s.Partitions.Token)
		}
	}
}
