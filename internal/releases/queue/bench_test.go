//go:build linux

package queue_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
)

func onEach(b *testing.B, run func(b *testing.B, location string)) {
	b.Run("sqlite", func(b *testing.B) { run(b, filepath.Join(b.TempDir(), "hub.db")) })
	b.Run("postgres", func(b *testing.B) { run(b, storetest.Private(b).URL()) })
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkFleet sends 25 frames of 1 to 20 KiB each way to each of 1,000 targets, 100 at a time. The hub's figures
// include the workers' start, and PostgreSQL's own time is not among them. Run it with -benchtime 1x.
func BenchmarkFleet(b *testing.B) {
	const targets, frames, atOnce = 1000, 25, 100
	for _, perWorker := range []int{1, 200} {
		b.Run(fmt.Sprint(targets/perWorker, "-workers"), func(b *testing.B) {
			onEach(b, func(b *testing.B, location string) {
				r, kill := startProcess(b, "127.0.0.1:0", location)
				var names []string
				for i := range targets {
					names = append(names, fmt.Sprint("edge-", i))
				}
				for own := range slices.Chunk(names, perWorker) {
					workertest.Start(b, r.connector(own[0], &agent{}, own...))
				}
				for client, online := r.client(), 0; online < targets; time.Sleep(time.Second) {
					online = len(slices.DeleteFunc(must(client.Targets(b.Context())), func(t queue.Target) bool { return !t.Online }))
				}
				data, before := []byte(random(20<<10)), ownCPU()
				for b.Loop() {
					s := r.begin(releases.VerbApply, names...)
					var all errgroup.Group
					all.SetLimit(atOnce)
					for _, name := range names {
						all.Go(func() error {
							c, err := s.Dial(b.Context(), name, 1)
							for i := 0; err == nil && i < frames; i++ {
								if err = c.Send(data[:1<<10+rand.IntN(19<<10)]); err == nil {
									_, err = c.Receive(b.Context())
								}
							}
							return err
						})
					}
					must(0, all.Wait())
					s.Close()
				}
				b.ReportMetric((ownCPU() - before).Seconds(), "clients-cpu-s")
				state := kill()
				b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "hub-cpu-s")
				b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss>>10), "hub-MiB")
			})
		})
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	onEach(b, func(b *testing.B, location string) {
		r, _ := startProcess(b, "127.0.0.1:0", location)
		r.work("east", &agent{})
		c := dial(b, r.begin(releases.VerbRead, "east"), "east")
		for b.Loop() {
			call(b, c, "a")
		}
	})
}
