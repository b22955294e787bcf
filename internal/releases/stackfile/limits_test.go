package stackfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
)

// fleetOf shares one list of checks among its waves.
func fleetOf(clusters, waves, checks int) string {
	var b strings.Builder
	b.WriteString("x-checks: &checks\n")
	b.WriteString(strings.Repeat("  - http: {url: 'https://${context}.example.com/${labels.wave}'}\n", checks))
	b.WriteString("clusters:\n")
	for i := range clusters {
		fmt.Fprintf(&b, "  - {context: cluster-%d, labels: {wave: %d}, values: [east.yaml]}\n", i, i%waves)
	}
	b.WriteString("waves:\n")
	for i := range waves {
		fmt.Fprintf(&b, "  - {name: wave-%d, selector: wave=%d, checks: *checks}\n", i, i)
	}
	return b.String()
}

func TestTheLargestFleet(t *testing.T) {
	t.Parallel()
	file, err := Read(write(t, fleetOf(maxClusters, maxWaves, maxChecks)), nil)
	if err != nil {
		t.Fatal(err)
	}
	last := file.Waves[99]
	if clusters := file.ClustersOf(last.Name); len(file.Clusters) != 5000 || len(clusters) != 50 || len(last.Checks) != 20 {
		t.Errorf("got %d clusters, and a last wave of %d with %d checks", len(file.Clusters), len(clusters), len(last.Checks))
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	bomb := func(form string) string {
		text := "x-0: &a0 {a: b}\n"
		for i := range 80 {
			text += fmt.Sprintf("x-%d: &a%[1]d "+form+"\n", i+1, i)
		}
		return text + "clusters: [{context: east, labels: *a80}]"
	}
	for _, c := range []struct{ text, want string }{
		{fleetOf(maxClusters+1, 1, 0), "there are 5001 clusters"},
		{fleetOf(maxWaves+1, maxWaves+1, 0), "there are 101 waves"},
		{fleetOf(1, 1, maxChecks+1), "there are 21 checks"},
		{stackOf(MaxReleases+1, 1), "there are 501 releases"},
		{stackOf(101, 200), "more than 20000 members"},
		{withRelease("overrides: [" + strings.Repeat("{selector: tier},", 101) + "]"), "there are 101 overrides"},
		{"vars: {a: " + strings.Repeat("a", 1<<20) + "}\n" + withReleases("{name: a, values: {a: '"+strings.Repeat("${vars.a}", 129)+"'}}"),
			"larger than 128 MiB"},
		{oneCluster + strings.Repeat("\n", maxFileBytes), "larger than 4 MiB"},
		{bomb("[*a%[2]d, *a%[2]d]"), "aliases expand"},
		{bomb("{<<: [*a%[2]d, *a%[2]d]}"), "aliases expand"},
		{"x-a: &a " + strings.Repeat("a", 1<<20) + "\nrequires: [" + strings.Repeat("*a,", 17) + "]", "aliases expand"},
		{"clusters: " + strings.Repeat("[", 1<<20), "nest"},
	} {
		if _, err := Read(write(t, c.text), nil); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %.300v, want only %q", err, c.want)
		}
	}
}

func TestTheHistoryLimitIsTheRecords(t *testing.T) {
	t.Parallel()
	if maxHistory != state.MaxHistory {
		t.Errorf("the file allows %d revisions, and a record %d", maxHistory, state.MaxHistory)
	}
}

func TestFaultsAndSuggestionsAreBounded(t *testing.T) {
	t.Parallel()
	faults := faultsOf(t, "clusters:\n"+strings.Repeat("  - {contxt: a, b: c, d: e}\n", maxClusters))
	suggestions := 0
	for _, f := range faults {
		suggestions += strings.Count(f.Cause, "did you mean")
	}
	if len(faults) != maxFaults || suggestions == 0 || suggestions > maxSuggestions {
		t.Errorf("got %d faults with %d suggestions", len(faults), suggestions)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, clusters := range []int{500, 5000} {
		b.Run(fmt.Sprint(clusters), func(b *testing.B) {
			path := write(b, fleetOf(clusters, clusters/50, maxChecks))
			for b.Loop() {
				if _, err := Read(path, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(everyKey)
	f.Add(withAnchors)
	f.Add(platform)
	f.Add(everyOption)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(write(t, text), nil)
		if err != nil {
			if err.Error() == "" {
				t.Error("refused without a cause")
			}
			return
		}
		waves := map[string]int{}
		for _, w := range file.Waves {
			for _, context := range file.ClustersOf(w.Name) {
				waves[context]++
			}
		}
		for _, c := range file.Clusters {
			if waves[c.Context] != 1 {
				t.Errorf("%q is in %d waves", c.Context, waves[c.Context])
			}
		}
	})
}
