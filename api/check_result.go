package api

import "github.com/cepd/cepd/rules"

// Check is the reply of POST /v1/check. Its status is 200 whatever is wrong with the text.
type Check struct {
	// OK says that there are no problems, and that every test passed.
	OK       bool            `json:"ok"`
	Problems []rules.Problem `json:"problems"`
	Warnings []rules.Problem `json:"warnings"`
	// Rules and Tests are empty while there are problems.
	Rules []CheckedRule      `json:"rules"`
	Tests []rules.TestResult `json:"tests"`
}

// CheckedRule is what saving a draft would do to the live rule of its id.
type CheckedRule struct {
	ID string `json:"id"`
	// State is new, kept or reset. Reason says why it is reset.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}
