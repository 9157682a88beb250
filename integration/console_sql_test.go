package integration

import "testing"

func TestConsoleFromAQueryToARule(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "", map[string]string{}, "status of 400")
	s.charge(markupKey, 3, 4)
	s.awaitPosition(3)

	b.open("#/sql")
	b.see(".editor .t-key", "SELECT")
	b.click("#run", "")
	b.see(".row-table thead", "tscardamountpayment")
	b.see(".row-table tr", markupKey+"4"+longID)
	b.see(".row-table tr", "other10NULL")
	if made := b.count("main script, main img"); made > 0 {
		t.Errorf("%d elements were made of users' text", made)
	}

	b.retype("*", "payment, SUMM(amount) AS total")
	b.see(".editor .row.bad:nth-child(1) u", "SUMM(amount)")
	b.see(".age", "Out of date")
	b.retype("SUMM", "SUM")
	b.retype("events", "events GROUP BY payment, SESSION(ts, INTERVAL '10' MINUTE)")
	b.see(".plan", "stage 1: window")
	b.open(evaluate[string](b, `return location.hash`))
	b.click("#run", "")
	b.see(".row-table tr", longID+"7open")
	b.see(".notice", "The last 2 rows are of windows")
	b.do(onPhone)
	b.fitsPhone()
	b.do(onDesktop)

	b.click("#as-rule", "")
	b.see(".workbench .row:nth-child(3) .t-key", "SELECT")
	b.retype("MINUTE", "MONTH")
	b.see(".editor .row.bad:nth-child(4) u", "MONTH")
	b.retype("'10' MONTH", "'0.000001' SECOND")
	b.see(".findings", "A new rule")
	b.click("#save", "")
	b.see(".diagram", "SUM(amount)")

	t.Log("the record of a NULL key leads to its history and its explanation")
	s.charge("c1", 1)
	s.charge("c1", 2)
	s.awaitRecords("rule=my-query", 1)
	b.visit("#/records?rule=my-query&key=NULL")
	b.click(".feed a", "total=10")
	b.see(".detail .facts", "KeyNULL")
	b.click("#explain", "")
	b.see("h2", "NULL")
	b.see(".timeline .outcome", "match")
}
