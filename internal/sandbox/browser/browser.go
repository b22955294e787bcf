// Package browser starts a headless Chromium that reaches nothing but loopback, for
// tests and benchmarks. It imports nothing else of Lockstep.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/chromedp/chromedp"
)

// Start fails with [exec.ErrNotFound] if there is none. It tries the preferred programs before
// the usual ones. Its context is for chromedp.
func Start(ctx context.Context, preferred ...string) (_ context.Context, stop func(), _ error) {
	path := os.Getenv("LOCKSTEP_TEST_BROWSER")
	for _, name := range append(preferred, "chromium", "chromium-browser", "google-chrome") {
		if path == "" {
			path, _ = exec.LookPath(name)
		}
	}
	if path == "" {
		return nil, func() {}, fmt.Errorf("put Chromium on PATH, or name it in LOCKSTEP_TEST_BROWSER: %w", exec.ErrNotFound)
	}
	ctx, end := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// It does not start as root with its own sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	ctx, _ = chromedp.NewContext(ctx)
	return ctx, func() { _ = chromedp.Cancel(ctx); end() }, chromedp.Do(ctx)
}
