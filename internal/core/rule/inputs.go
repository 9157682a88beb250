package rule

// Inputs returns the ids of the rules that r reads, through From or as features, sorted.
func Inputs(r Rule) []string { return nil }

// WithInputs returns r, and after it those of all that it reads, directly or through others.
func WithInputs(r Rule, all []Rule) []Rule { return []Rule{r} }
