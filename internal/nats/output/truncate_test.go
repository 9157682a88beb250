package output

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTruncatedRecordsFitAndStayJSON(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	var events []string
	for n := range 40 {
		events = append(events, fmt.Sprintf(`{"n":%d, "note":"é\n\u00e9\"\\ and so on"}`, n))
	}
	record := `{"id":"abc","kind":"match","events":{"a":[` + strings.Join(events, ",") + `]},"raw":"` + strings.Repeat(`é\u0001`, 200) + `"}`
	if got := truncate([]byte(record), len(record)); string(got) != record {
		t.Errorf("a record that fits became %s", got)
	}
	for limit := 300; limit < len(record); limit++ {
		data := truncate([]byte(record), limit)
		var got struct {
			ID, Raw   string
			Events    struct{ A []struct{ N int } }
			Truncated bool
		}
		if err := json.Unmarshal(data, &got); err != nil || len(data) > limit || !utf8.Valid(data) || !got.Truncated || got.ID != "abc" ||
			got.Raw == "" || len(got.Events.A) < 2 || got.Events.A[len(got.Events.A)-1].N != 39 {
			t.Fatalf("limit %d: %v in %d bytes: %s", limit, err, len(data), data)
		}
	}
}
