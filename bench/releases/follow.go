package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
	"github.com/lockstep-fleet/lockstep/internal/sandbox"
)

const (
	followSamples = 10
	idleTime      = 30 * time.Second
	webhookSecret = "a-secret-for-the-benchmark"
)

// A repository is a work tree, which git serves over HTTP.
type repository struct {
	*rig
	dir, url, namespace string
	members             []member
	// mark gives the path of a release's ConfigMap that commits change.
	mark    func(member) string
	commits int
}

func (r *repository) git(args ...string) (string, error) {
	_, out, err := r.Time("git", append([]string{"-C", r.dir, "-c", "user.name=bench", "-c", "user.email=bench@example.com"}, args...)...)
	return strings.TrimSpace(string(out)), err
}

func markOf(m member, value int) []byte {
	return fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-mark}, data: {commit: c%d}}\n", m.name, value)
}

// serve makes the first commit. The server lasts until stop is called.
func (r *repository) serve() (stop func(), err error) {
	for _, m := range r.members {
		err = errors.Join(err, os.WriteFile(r.mark(m), markOf(m, 0), 0o600))
	}
	for _, line := range []string{"init --quiet --initial-branch=main", "add --all", "commit --quiet --message=first"} {
		if err == nil {
			_, err = r.git(strings.Fields(line)...)
		}
	}
	program, missing := stage.Find("git")
	server := httptest.NewServer(&cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + r.dir},
	})
	r.url = server.URL + "/.git"
	return server.Close, errors.Join(err, missing)
}

// commit changes the next release, and returns that and the commit's ID.
func (r *repository) commit() (m member, id string, err error) {
	r.commits++
	m = r.members[r.commits%len(r.members)]
	if err := os.WriteFile(r.mark(m), markOf(m, r.commits), 0o600); err != nil {
		return m, "", err
	}
	if _, err := r.git("commit", "--quiet", "--all", "--message=next"); err != nil {
		return m, "", err
	}
	id, err = r.git("rev-parse", "HEAD")
	return m, id, err
}

func (r *repository) markPath(m member) string {
	return "/api/v1/namespaces/" + r.namespace + "/configmaps/" + m.name + "-mark"
}

// timeMark gives the seconds from the start of cause until the first cluster has the latest commit's value.
func (r *repository) timeMark(m member, cause func() error) (float64, error) {
	start, want := time.Now(), fmt.Appendf(nil, `"commit":"c%d"`, r.commits)
	if err := cause(); err != nil {
		return 0, err
	}
	err := r.Poll(10*time.Millisecond, 5*time.Minute, "the ConfigMap of "+m.name, func() (bool, error) {
		live, _ := r.clusters[0].admin.get(r.markPath(m))
		return bytes.Contains(live, want), nil
	})
	return time.Since(start).Seconds(), err
}

// followed is what is measured of one contender.
type followed struct {
	pushes, drifts []float64
	idleWrites     int64
	mib            float64
}

func (r *rig) runFollow(o options) (string, error) {
	if err := r.startClusters(nil, "east", "west"); err != nil {
		return "", err
	}
	ours, err := r.measureFollower(o)
	if err != nil {
		return "", err
	}
	flux, err := r.measureFlux(o)
	spread := func(values []float64) string { return markdown.SpreadOf(values).Format(2) }
	header := []string{fmt.Sprintf("%d releases", o.releases), "`follow`, two clusters"}
	lines := [][]string{
		{fmt.Sprintf("From a push to its first write, median of %d, s", followSamples), spread(ours.pushes)},
		{fmt.Sprintf("From drift to its repair, median of %d, s", followSamples), spread(ours.drifts)},
		{fmt.Sprintf("Writes in %s of rest, but for the renewals of a lead", idleTime), fmt.Sprint(ours.idleWrites)},
		{"Resident memory at rest, MiB", fmt.Sprintf("%.0f, after %d commits", ours.mib, max(o.commits, followSamples))},
	}
	if flux != nil {
		header = append(header, "Flux, one cluster")
		for i, text := range []string{
			spread(flux.pushes), "At its next interval", fmt.Sprint(flux.idleWrites), fmt.Sprintf("%.0f, after %d commits", flux.mib, followSamples),
		} {
			lines[i] = append(lines[i], text)
		}
	}
	return markdown.Table(header, lines), err
}

// counted writes a kubeconfig whose writes to all the clusters are counted.
func (r *rig) counted() (kubeconfig string, writes func() int64, _ error) {
	var counts []*stage.Count
	var names []string
	servers := map[string]string{}
	for _, c := range r.clusters {
		transport, err := rest.TransportFor(r.Box.Config(c.name))
		if err != nil {
			return "", nil, err
		}
		server, count, err := r.Proxy(c.admin.host, transport)
		if err != nil {
			return "", nil, err
		}
		counts, names, servers[c.name] = append(counts, count), append(names, c.name), server
	}
	kubeconfig = filepath.Join(r.Dir, "counted.kubeconfig")
	return kubeconfig, func() (total int64) {
		for _, count := range counts {
			total += count.Writes.Load()
		}
		return total
	}, sandbox.WriteKubeconfig(kubeconfig, names, func(name string) *rest.Config { return &rest.Config{Host: servers[name]} })
}

func (r *rig) measureFollower(o options) (f followed, _ error) {
	repo := &repository{rig: r, dir: filepath.Join(r.Dir, "followed"), namespace: "followed"}
	w, err := generateStack(repo.dir, o.releases, false)
	if err != nil {
		return f, err
	}
	repo.members, repo.mark = w[0].members, func(m member) string { return filepath.Join(repo.dir, m.chart, "templates", "mark.yaml") }
	for i, m := range repo.members {
		repo.members[i].chart = "./charts/" + m.name
	}
	if err := writeStack(repo.dir, w[0], repo.namespace, "clusters: [{context: east}, {context: west}]\n"); err != nil {
		return f, err
	}
	stop, err := repo.serve()
	defer stop()
	kubeconfig, writes, noProxy := r.counted()
	address, noAddress := stage.FreeAddress()
	if err := errors.Join(err, noProxy, noAddress); err != nil {
		return f, err
	}
	cmd := r.Command(r.Lockstep, "follow", repo.url, "--kubeconfig", kubeconfig, "--listen", address)
	cmd.Env = append(cmd.Env, "LOCKSTEP_WEBHOOK_SECRET="+webhookSecret)
	process, err := r.Start("follower", "msg=committed", cmd)
	if err != nil {
		return f, err
	}
	defer process.Kill()
	for i := range max(o.commits, followSamples) {
		m, id, err := repo.commit()
		if err != nil {
			return f, err
		}
		took, err := repo.timeMark(m, func() error { return r.sendPush(address) })
		if err := errors.Join(err, r.awaitLog("follower", "msg=committed commit="+id[:7])); err != nil {
			return f, err
		} else if i >= followSamples {
			continue
		}
		// The follower is at rest for each sample.
		err = r.Sleep(2 * time.Second)
		repaired, failed := repo.timeMark(m, func() error {
			_, err := r.clusters[0].admin.do(http.MethodPatch, repo.markPath(m)+"?fieldManager=someone&force=true", markOf(m, -1))
			return err
		})
		f.pushes, f.drifts = append(f.pushes, took), append(f.drifts, repaired)
		if err := errors.Join(err, failed, r.Sleep(time.Second)); err != nil {
			return f, err
		}
	}
	f.idleWrites, err = r.idleWrites(writes)
	f.mib = stage.MiB(process.PID(), stage.Resident)
	return f, err
}

func (r *rig) idleWrites(writes func() int64) (int64, error) {
	err := r.Sleep(5 * time.Second)
	before := writes()
	err = errors.Join(err, r.Sleep(idleTime))
	return writes() - before, err
}

func (r *rig) awaitLog(name, text string) error {
	return r.Poll(20*time.Millisecond, 5*time.Minute, text, func() (bool, error) {
		log, err := os.ReadFile(filepath.Join(r.Dir, name+".log"))
		return bytes.Contains(log, []byte(text)), err
	})
}

// sendPush sends GitHub's webhook.
func (r *rig) sendPush(address string) error {
	body, mac := []byte(`{"ref": "refs/heads/main"}`), hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write(body)
	request, err := http.NewRequestWithContext(r.Ctx, http.MethodPost, "http://"+address+"/webhook", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", "push")
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	} else if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("the webhook got %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
