package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// browser is a tab of headless Chromium on a service's console. Its test fails on any error in the tab's log.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("Chromium is not installed; on Debian, apt-get install chromium")
	return ""
}

// startBrowser opens the console. Errors in the tab's log are allowed if they contain one of the given texts.
func startBrowser(s *service, chromium string, provoked ...string) *browser {
	t := s.t
	t.Helper()
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stopChromium := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WindowSize(1360, 1000), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	log := chromedp.Console(ctx)
	logRead := make(chan struct{})
	go func() {
		defer close(logRead)
		for m, err := range log {
			grave := m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning || m.IsException()
			if err == nil && grave && !slices.ContainsFunc(provoked, func(part string) bool { return strings.Contains(m.Text, part) }) {
				t.Errorf("the browser logs %s (%s)", m, m.URL)
			}
		}
	}()
	b := &browser{t: t, ctx: ctx, url: s.httpURL}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.hash + "\n" + document.body.innerText`)) // the tab may be gone
			t.Logf("the page:\n%s", text)
		}
		closeTab()
		stopChromium()
		stop()
		<-logRead
	})
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// evaluate runs the body of an async function, in which each %s is one of the arguments as JSON.
func evaluate[T any](b *browser, body string, arguments ...any) T {
	b.t.Helper()
	literals := make([]any, len(arguments))
	for i, argument := range arguments {
		literal, err := json.Marshal(argument)
		if err != nil {
			b.t.Fatal(err)
		}
		literals[i] = literal
	}
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T]("(async () => {"+fmt.Sprintf(body, literals...)+"})()", chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// open loads a link with a full page load, as someone does who was sent the link.
func (b *browser) open(link string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+"/"+link))
}

// visit follows a link within the open console, which is much quicker.
func (b *browser) visit(link string) {
	b.t.Helper()
	evaluate[bool](b, `const route = await import('./console/lib/route.js');
		return new Promise(resolve => { addEventListener('hashchange', () => resolve(true), {once: true}); route.go(%s); })`, link)
}

// shownElement is a script that finds the first visible element of a selector that holds a text.
const shownElement = `const element = [...document.querySelectorAll(%s)]
	.find(e => e.checkVisibility() && !e.closest('[inert]') && !e.disabled && e.textContent.includes(%s));`

func (b *browser) shows(selector, text string) bool {
	b.t.Helper()
	return evaluate[bool](b, shownElement+`return Boolean(element)`, selector, text)
}

func (b *browser) see(selector, text string) {
	b.t.Helper()
	natstest.WaitFor(b.t, fmt.Sprintf("%s with %q", selector, text), func() bool { return b.shows(selector, text) })
}

// seeNo checks the page as it is now, so call it after see has waited for the state in question.
func (b *browser) seeNo(selector, text string) {
	b.t.Helper()
	if b.shows(selector, text) {
		b.t.Fatalf("the page has %s with %q", selector, text)
	}
}

// focus moves the keyboard's focus to an element.
func (b *browser) focus(selector, text string) {
	b.t.Helper()
	natstest.WaitFor(b.t, fmt.Sprintf("%s with %q to focus", selector, text), func() bool {
		return evaluate[bool](b, shownElement+`element?.focus(); return element === document.activeElement`, selector, text)
	})
}

// fillIn types over what an input holds.
func (b *browser) fillIn(selector, text string) {
	b.t.Helper()
	b.focus(selector, "")
	evaluate[bool](b, `document.activeElement.select(); return true`)
	b.press(cmp.Or(text, kb.Backspace))
}

// awaitCount waits until a selector has exactly n elements.
func (b *browser) awaitCount(selector string, n int) {
	b.t.Helper()
	natstest.WaitFor(b.t, fmt.Sprintf("%d of %s", n, selector), func() bool { return b.count(selector) == n })
}

const phoneWidth = 360

var onPhone, onDesktop = chromedp.EmulateViewport(phoneWidth, 740), chromedp.EmulateViewport(1360, 900)

func (b *browser) fitsPhone() {
	b.t.Helper()
	if width := evaluate[int](b, `return document.documentElement.scrollWidth`); width > phoneWidth {
		b.t.Errorf("%s is %d pixels wide", evaluate[string](b, `return location.hash`), width)
	}
}

// step runs a subtest that shares the browser and the service. Later steps build on it, so its failure ends the test.
func (b *browser) step(s *service, name string, run func()) {
	parent := b.t
	passed := parent.Run(name, func(t *testing.T) {
		b.t, s.t = t, t
		defer func() { b.t, s.t = parent, parent }()
		run()
	})
	if !passed {
		parent.FailNow()
	}
}

// click uses the mouse, and so waits until nothing covers the element.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	natstest.WaitFor(b.t, fmt.Sprintf("%s with %q to click on", selector, text), func() bool {
		// The page can move before the press, or before the release. Such a click is kept from the page, and made again.
		at := evaluate[[]float64](b, shownElement+`
			if (!element) return [];
			element.scrollIntoView({block: 'nearest'});
			const box = element.getBoundingClientRect(), at = [box.x + box.width / 2, box.y + box.height / 2];
			if (!element.contains(document.elementFromPoint(...at))) return [];
			const press = window.press = {missed: false, done: new AbortController()};
			for (const type of ['pointerdown', 'mousedown', 'click']) addEventListener(type, event => {
				if (type === 'pointerdown') press.missed = !element.contains(event.target);
				if (type === 'click' && element.checkVisibility()) press.missed ||= !element.contains(event.target);
				if (press.missed) event.preventDefault(), event.stopImmediatePropagation();
			}, {capture: true, signal: press.done.signal});
			return at`, selector, text)
		if len(at) == 0 {
			return false
		}
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		return evaluate[bool](b, `window.press?.done.abort(); return !window.press?.missed`)
	})
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// retype selects a text in the editor, and types over it.
func (b *browser) retype(old, typed string) {
	b.t.Helper()
	b.see("textarea", "")
	if !evaluate[bool](b, `const input = document.querySelector('textarea'), old = %s, at = input.value.indexOf(old);
		input.focus();
		input.setSelectionRange(at, at + old.length);
		return at >= 0`, old) {
		b.t.Fatalf("the editor has no %q", old)
	}
	b.press(typed)
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `return document.querySelectorAll(%s).length`, selector)
}
