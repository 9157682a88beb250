package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/cepd/cepd/internal/service/model"
)

func scrape() string {
	now := time.Unix(1_700_000_000, 0)
	status := model.Status{
		Cluster: "prod",
		Reload:  &model.LoadStatus{Failures: 2}, Upload: &model.LoadStatus{OK: true},
		Sources: []model.SourceStatus{
			{Name: "busy", Pending: 7, Watermark: &now, Checkpoints: model.CheckpointsStatus{Last: &model.Checkpoint{Time: now}}},
			{Name: "new"},
		},
		Sinks: []model.SinkStatus{{Name: "pager", Error: "refused"}},
		Rules: []model.RuleStatus{{ID: "r", Source: "busy", Matches: 3, Attempts: 5, LastErrorEvent: `{"card":"secret"}`}},
	}
	reply := httptest.NewRecorder()
	Handler(func() model.Status { return status }).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func TestAScrapeShowsTheStatusInPrometheusConventions(t *testing.T) {
	text := scrape()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
	for piece, want := range map[string]bool{
		`cepd_rule_matches_total{rule="r",source="busy"} 3`:                    true,
		`cepd_rule_open_attempts{rule="r",source="busy"} 5`:                    true,
		`cepd_source_pending_messages{source="busy"} 7`:                        true,
		`cepd_source_last_checkpoint_timestamp_seconds{source="busy"} 1.7e+09`: true,
		`cepd_sink_up{sink="pager"} 0`:                                         true,
		"\ncepd_reload_successful 0\n":                                         true,
		"\ncepd_reload_success_timestamp_seconds 0\n":                          true,
		`cepd_source_watermark_delay_seconds{source="busy"}`:                   true,
		`cepd_source_watermark_delay_seconds{source="new"}`:                    false,
		"secret": false,
	} {
		if strings.Contains(text, piece) != want {
			t.Errorf("%q: want %t", piece, want)
		}
	}
}

func TestTheManualNamesEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	named := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(cepd_\\w*)` \\|(.*)\\|$").FindAllStringSubmatch(string(manual), -1) {
		for _, rest := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(row[2], -1) {
			named[row[1]+rest[1]] = true
		}
	}
	for _, metric := range regexp.MustCompile(`# TYPE (cepd_\w+)`).FindAllStringSubmatch(scrape(), -1) {
		if !named[metric[1]] {
			t.Errorf("the manual lacks %s", metric[1])
		}
		delete(named, metric[1])
	}
	if len(named) > 0 {
		t.Errorf("there are no metrics %v", named)
	}
}
