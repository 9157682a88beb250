package logline

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/text/charset"
)

// expect takes lines, each followed by its event, or by "!" and a part of its error.
func expect(t *testing.T, format, parse string, linesAndEvents ...string) {
	t.Helper()
	parser, err := New(format, parse)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(linesAndEvents); i += 2 {
		line, want := linesAndEvents[i], linesAndEvents[i+1]
		got, err := parser(nil, []byte(line))
		if reason, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), reason)) || !fails && string(got) != want {
			t.Errorf("%q gave\n%s (%v), want\n%s", line, got, err, want)
		}
	}
}

func TestText(t *testing.T) {
	expect(t, Text, "",
		"\uFEFFsay \"hi\" to C:\\x\r\n", `{"message":"say \"hi\" to C:\\x"}`,
		"42", `{"message":"42"}`,
		"two\nlines \x1b[0m and \x7f", `{"message":"two\nlines \u001b[0m and \u007f"}`,
	)
}

func TestSyslogStamps(t *testing.T) {
	for _, ts := range []string{
		"Jan  2 15:04:05", "Jan 02 15:04:05", "Jan 2 15:04:05", "Dec 31 23:59:59.123456", "Mar 12 2026 07:12:10",
		"2026-01-02T15:04:05Z", "2026-01-02T15:04:05.123456+01:00", "2026-01-02T15:04:05+0100",
		"2026-01-02 15:04:05+01", "2026-01-02 15:04:05.123456-0800",
	} {
		want := `{"ts":"` + ts + `","host":"gate","program":"sshd","pid":411,"message":"hello"}`
		line := ts + " gate sshd[411]: hello"
		expect(t, "", Syslog, line, want, "<38>"+line+" \n", want, "\x00\x00"+line, want)
	}
	for _, line := range []string{"", "\tat Main.java:12", "-- Boot 7d3c --", "Jan  2 15:04:05", "Jan  2 15:04:05 ", "1 2 3 4 5 6 7", "2026-01-02 15:04:05 INFO main: up"} {
		expect(t, "", Syslog, line, "!not syslog")
	}
}

func TestSyslogTags(t *testing.T) {
	for rest, want := range map[string]string{
		"h kernel: [ 12.5] eth0: up":             `"h","program":"kernel","pid":null,"message":"[ 12.5] eth0: up"`,
		"h postfix/smtpd[7]: connect":            `"h","program":"postfix/smtpd","pid":7,"message":"connect"`,
		"h sshd(pam_unix)[7]: 42":                `"h","program":"sshd(pam_unix)","pid":7,"message":"42"`,
		"h sudo:      ann : TTY=pts/0":           `"h","program":"sudo","pid":null,"message":"ann : TTY=pts/0"`,
		"h Web Content[7]: crashed":              `"h","program":"Web Content","pid":7,"message":"crashed"`,
		"h launchd[1] (a.b[2]): exited":          `"h","program":"launchd","pid":1,"message":"(a.b[2]): exited"`,
		"h app[web.1]: up":                       `"h","program":"app","pid":"web.1","message":"up"`,
		"h auth.info sshd[7]: up":                `"h","program":"sshd","pid":7,"message":"up"`,
		"h local0.warn kernel: up":               `"h","program":"kernel","pid":null,"message":"up"`,
		"h cron[7]:":                             `"h","program":"cron","pid":7,"message":""`,
		"h last message repeated 2 times":        `"h","program":null,"pid":null,"message":"last message repeated 2 times"`,
		"h syslogd 1.4.1: restart [7]: now":      `"h","program":null,"pid":null,"message":"syslogd 1.4.1: restart [7]: now"`,
		"2001:db8::1 su: ok":                     `"2001:db8::1","program":"su","pid":null,"message":"ok"`,
		"sshd[7]: from a socket, without a host": `null,"program":"sshd","pid":7,"message":"from a socket, without a host"`,
	} {
		expect(t, "", Syslog, "Jan  2 15:04:05 "+rest, `{"ts":"Jan  2 15:04:05","host":`+want+"}")
	}
}

func TestSyslogOfRFC5424(t *testing.T) {
	expect(t, "", Syslog,
		"<34>1 2026-01-02T15:04:05.003Z gate su 77 ID47 - \uFEFFfailed", `{"ts":"2026-01-02T15:04:05.003Z","host":"gate","program":"su","pid":77,"message":"failed"}`,
		"61 <40>1 2026-01-02T15:04:05+00:00 host app web.1 - State changed", `{"ts":"2026-01-02T15:04:05+00:00","host":"host","program":"app","pid":"web.1","message":"State changed"}`,
		`<34>1 - - - - - [a b="c"] hi`, `{"ts":null,"host":null,"program":null,"pid":null,"message":"[a b=\"c\"] hi"}`,
	)
}

func TestAccess(t *testing.T) {
	const front, event = `::1 - - [01/Jan/2026:10:00:00 +0100] `, `{"ip":"::1","user":null,"ts":"01/Jan/2026:10:00:00 +0100",`
	const garbled = `"method":null,"path":null,"status":400,"bytes":0,"referrer":null,"agent":null}`
	for rest, want := range map[string]string{
		`"GET /a?b=c HTTP/1.1" 200 -`:                             `"method":"GET","path":"/a?b=c","status":200,"bytes":null,"referrer":null,"agent":null}`,
		`"GET /a b HTTP/2.0" 404 5 "/r" "x (\"y\") \\" "-" 0.012`: `"method":"GET","path":"/a b","status":404,"bytes":5,"referrer":"/r","agent":"x (\"y\") \\"}`,
		`"GET /\x22q\x22" 200 5 "" "caf\xC3\xA9 \xZZ"`:            `"method":"GET","path":"/\"q\"","status":200,"bytes":5,"referrer":null,"agent":"café \\xZZ"}`,
		`"GET /\" 200 1 \" HTTP/1.1" 403 5`:                       `"method":"GET","path":"/\" 200 1 \"","status":403,"bytes":5,"referrer":null,"agent":null}`,
		`"GET /"><b> HTTP/1.0" 404 5 "-" "cut of`:                 `"method":"GET","path":"/\"><b>","status":404,"bytes":5,"referrer":null,"agent":"cut of"}`,
		`"\x16\x03\x01\x00 \xF7" 400 0 "-" "-"`:                   garbled,
		`"GET /" 200 5 "/?q="x"" "a "b" c"`:                       `"method":"GET","path":"/","status":200,"bytes":5,"referrer":"/?q=\"x\"","agent":"a \"b\" c"}`,
		`"GET /" 200 5 "-" ""sqlmap"" "-"`:                        `"method":"GET","path":"/","status":200,"bytes":5,"referrer":null,"agent":"\"sqlmap\""}`,
		`"" 400 0`:                                                garbled,
		`"-" 400 0`:                                               garbled,
		`"t3 12.1.2\n" 400 0`:                                     garbled,
		`"quit" 400 0`:                                            garbled,
	} {
		expect(t, "", Access, front+rest, event+want)
	}
	expect(t, "", Access,
		`h - a [b] c [t] "GET / HTTP/1.1" 401 1`, `{"ip":"h","user":"a [b] c","ts":"t","method":"GET","path":"/","status":401,"bytes":1,"referrer":null,"agent":null}`,
		`site:443 `+front+`"GET / HTTP/1.1" 200 1`, event+`"method":"GET","path":"/","status":200,"bytes":1,"referrer":null,"agent":null,"vhost":"site:443"}`,
		`192.0.2.1, `+front+`"GET / HTTP/1.1" 200 1`, "!a regular expression",
		`192.0.2.1 `+front+`"GET / HTTP/1.1" 200 1`, "!a regular expression",
		front+`"GET / HTT`, "!not a common or combined",
	)
}

func TestLogfmt(t *testing.T) {
	expect(t, Logfmt, "",
		`a=1 b=-1.5 c=007 d=true e="x \"y\"\n" f= g h.i=10.0.0.1 j=12ms k`, `{"a":1,"b":-1.5,"c":"007","d":true,"e":"x \"y\"\n","f":null,"g":true,"h.i":"10.0.0.1","j":"12ms","k":true}`,
		`url=/a?b=c msg="x=y z" key=YQ== p={"a"=>1}`, `{"url":"/a?b=c","msg":"x=y z","key":"YQ==","p":"{\"a\"=>1}"}`,
		`ids=101,102,103 n="200 404"`, `{"ids":"101,102,103","n":"200 404"}`,
		`msg="\x1b[0m\a\U0001F600 \xe9" "a b"=1 dir="C:\Users" u="\ud83d\ude00\/" e=null`, `{"msg":"\u001b[0m\u0007😀 é","a_b":1,"dir":"C:\\Users","u":"😀/","e":null}`,
		`err=null name="null"`, `{"err":null,"name":"null"}`,
		`2026-01-02T15:04:05.1+00:00 heroku[router]: at=error path=/?a=b`, `{"ts":"2026-01-02T15:04:05.1+00:00","program":"heroku","pid":"router","at":"error","path":"/?a=b"}`,
		`2026-01-02T15:04:05Z a=b: c=1`, `{"ts":"2026-01-02T15:04:05Z","a":"b:","c":1}`,
		`a=1 msg="cut`, "!unterminated quoted value at byte",
		`panic: oh no`, "!no key=value",
	)
}

func TestGroups(t *testing.T) {
	expect(t, Text, `^(?P<a>[^|]*)(\|(?P<b>x)|\|(?<b>y))?$`,
		"42|y", `{"a":42,"b":"y"}`,
		" TRUE |x", `{"a":true,"b":"x"}`,
		"", `{"a":null,"b":null}`,
		"1.234", `{"a":1.234,"b":null}`,
		"1,234", `{"a":"1,234","b":null}`,
		"1,234.5", `{"a":1234.5,"b":null}`,
		"1.2.3", `{"a":"1.2.3","b":null}`,
		"caf\xe9", `{"a":"café","b":null}`,
		"a|z", "!does not fit",
	)
	for _, bad := range [][2]string{{"", "nginx"}, {"", "(?P<a>"}, {Logfmt, Syslog}, {"xml", ""}} {
		if _, err := New(bad[0], bad[1]); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func TestAdvice(t *testing.T) {
	for line, want := range map[string]string{
		"Jan  2 15:04:05 gate su: a, b":                "--parse syslog",
		"2026-01-02T15:04:05Z gate su: a":              "--parse syslog",
		`h - - [t] "GET / HTTP/1.1" 200 1`:             "--parse access",
		`time="a b" level=info`:                        "--format logfmt",
		"2026-01-02T15:04:05Z INFO started":            "",
		"2026-01-02T15:04:05Z heroku[router]: a=1 b=2": "format: logfmt",
		"ts,a=b": "",
	} {
		if got := Advice([]byte(line)); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func FuzzEveryEventIsJSON(f *testing.F) {
	f.Add("<1>Jan  2 15:04:05 h p[1]: a long \"message\" \\ \x01")
	f.Add("<1>1 2026-01-02T15:04:05Z h p 1 - - m")
	f.Add(`h - u [t] "GET /\x22 HTTP/1.1" 200 1 "r" "a"`)
	f.Add(`a=1 b="c\"" d e=f=g h=-.5`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, settings := range [][2]string{{Text, ""}, {Logfmt, ""}, {"", Syslog}, {"", Access}, {"", `(?P<a>.*)`}} {
			parser, _ := New(settings[0], settings[1])
			if event, err := parser(nil, []byte(line)); err == nil && !json.Valid(charset.Repair(event)) {
				t.Fatalf("%q gave %s", settings, event)
			}
		}
	})
}

func BenchmarkSyslog(b *testing.B) {
	line := []byte("Dec 31 23:59:50 gate12 sshd[12345]: Failed password for invalid user u123 from 203.0.113.17 port 4022 ssh2")
	var event []byte
	for b.Loop() {
		event, _ = appendSyslog(event[:0], line)
	}
}
