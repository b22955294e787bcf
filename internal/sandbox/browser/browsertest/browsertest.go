// Package browsertest uses pages in Chromium as a person would.
package browsertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// headlessShell is Chromium without its windows, which take more than half of a test's processor
// time. Debian's script on PATH would not pass a kill on to it.
const headlessShell = "/usr/lib/chromium/chromium-headless-shell"

// chromium is started once, by the first test that needs it.
var chromium = sync.OnceValues(func() (ctx context.Context, err error) {
	ctx, stopChromium, err = browser.Start(context.Background(), headlessShell)
	return ctx, err
})

var stopChromium = func() {}

// Stop is for TestMain.
func Stop() { stopChromium() }

const patience = 3 * time.Minute

// Browser is one person's, with cookies of its own. A script's error, or anything that
// the content policy has to block, fails the test.
type Browser struct {
	t    *testing.T
	ctx  context.Context
	site string
}

// New ends the test as [testenv.Need] does if there is no Chromium.
func New(t *testing.T, site string) *Browser {
	t.Helper()
	testenv.Long(t)
	if os.Getenv("LOCKSTEP_TEST_BROWSER") == "none" {
		t.Skip("LOCKSTEP_TEST_BROWSER is none")
	}
	shared, err := chromium()
	if errors.Is(err, exec.ErrNotFound) {
		testenv.Need(t, "Chromium", err)
	} else if err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	var mu sync.Mutex
	var faults []string
	ctx, cancel := chromedp.NewContext(shared, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			faults = append(faults, JSON(thrown))
		} else if logged, ok := event.(*log.EventEntryAdded); ok && logged.Entry.Source == "security" {
			faults = append(faults, logged.Entry.Text)
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Errorf("the browser reports: %s", fault)
		}
	})
	b := &Browser{t, ctx, site}
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	b.Do(chromedp.EmulateViewport(1280, 800))
	return b
}

// InAnotherWindow uses a second window with the same cookies, and closes it.
func (b *Browser) InAnotherWindow(use func(*Browser)) {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx)
	defer cancel()
	if err := chromedp.Do(ctx); err != nil {
		b.t.Fatal(err)
	}
	use(&Browser{b.t, ctx, b.site})
}

// Do takes steps, within a minute.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v; the page has:\n%s", err, b.text())
	}
}

// OnEachPage runs a script before those of the pages that are loaded from now on.
func (b *Browser) OnEachPage(script string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	if err != nil {
		b.t.Fatal(err)
	}
}

// Open loads a path of the site.
func (b *Browser) Open(path string) { b.t.Helper(); b.Do(chromedp.Navigate(b.site + path)) }

// Eval gives nothing while one page gives way to the next.
func Eval[T any](b *Browser, script string) T {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[T](script))
	return value
}

func (b *Browser) text() string { return Eval[string](b, "document.body.innerText") }

// Until waits for a script to give something true.
func (b *Browser) Until(script string) {
	b.t.Helper()
	loaded := "document.readyState === 'complete' && Boolean(" + script + ")"
	for start := time.Now(); !Eval[bool](b, loaded); time.Sleep(25*time.Millisecond + min(time.Since(start)/10, 175*time.Millisecond)) {
		if time.Since(start) > patience {
			b.t.Fatalf("this never held: %s\nThe page has:\n%s", script, b.text())
		}
	}
}

// JSON gives a value as a script takes it.
func JSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// Sees waits for texts, without loading the page again.
func (b *Browser) Sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Until("document.body.innerText.includes(" + JSON(text) + ")")
	}
}

// Lacks checks that texts are not on the page now.
func (b *Browser) Lacks(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if all := b.text(); strings.Contains(all, text) {
			b.t.Errorf("the page has %q:\n%s", text, all)
		}
	}
}

// Press clicks, with the mouse, the first visible control or link that has a label.
func (b *Browser) Press(label string) {
	b.t.Helper()
	found := fmt.Sprintf(`[...document.querySelectorAll("button, summary, a, label")].find(
		e => e.checkVisibility() && !e.closest("[inert]") && e.innerText.trim() === %s)`, JSON(label))
	b.Until(found)
	at := Eval[[]float64](b, `(e => { e.scrollIntoView({block: "center"}); const r = e.getClientRects()[0]; return [r.x + r.width / 2, `+
		`r.y + r.height / 2] })(`+found+`)`)
	if len(at) != 2 {
		b.t.Fatalf("%q has gone:\n%s", label, b.text())
	}
	b.Do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *Browser) Keys(text string) { b.t.Helper(); b.Do(chromedp.KeyEvent(text)) }

// Fill replaces the text of a field.
func (b *Browser) Fill(selector, text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`(e => e && (e.focus(), e.select(), e === document.activeElement))(document.querySelector(%s))`, JSON(selector)))
	b.Keys(text)
}
