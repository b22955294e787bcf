package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// WaveCheck is a check that a hub stores, for a worker to run. It has one of the last four.
type WaveCheck struct {
	Name           string `json:"name"`
	IntervalMillis int64  `json:"intervalMillis"`
	TimeoutMillis  int64  `json:"timeoutMillis"`
	FailureLimit   int    `json:"failureLimit,omitzero"`

	Command    *Command    `json:"command,omitzero"`
	HTTP       *HTTP       `json:"http,omitzero"`
	Prometheus *Prometheus `json:"prometheus,omitzero"`
	CEL        *CEL        `json:"cel,omitzero"`
}

// CEL is an expression on a cluster's objects. It is no [Probe], since only who has the cluster can run it.
type CEL struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitzero"`
	Name       string `json:"name,omitzero"`
	Selector   string `json:"selector,omitzero"`
	Expression string `json:"expression"`
}

// Checking is what a worker is sent: some checks, and the variables of one target.
type Checking struct {
	Checks []WaveCheck `json:"checks"`
	Vars   Vars        `json:"vars"`
}

// With gives the check a probe, which may be nil.
func (c WaveCheck) With(p Probe) WaveCheck {
	switch p := p.(type) {
	case Command:
		c.Command = &p
	case HTTP:
		c.HTTP = &p
	case Prometheus:
		c.Prometheus = &p
	}
	return c
}

// Timeout bounds one run.
func (c WaveCheck) Timeout() time.Duration { return time.Duration(c.TimeoutMillis) * time.Millisecond }

// request is empty for a check that sends none.
func (c WaveCheck) request() (address string, headers map[string]string, caFile string) {
	if c.HTTP != nil {
		return c.HTTP.URL, c.HTTP.Headers, c.HTTP.CAFile
	} else if c.Prometheus != nil {
		return c.Prometheus.URL, c.Prometheus.Headers, c.Prometheus.CAFile
	}
	return "", nil, ""
}

// Variables names those that a check which sends a request refers to.
func (c WaveCheck) Variables() []string {
	address, headers, _ := c.request()
	texts := append(slices.Collect(maps.Values(headers)), address)
	if c.HTTP != nil {
		texts = append(texts, c.HTTP.Contains)
	} else if c.Prometheus != nil {
		texts = append(texts, c.Prometheus.Query)
	}
	return References(strings.Join(texts, " "))
}

var credentialHeader = regexp.MustCompile(`(?i)auth|cookie|token|key|secret|password`)

// Storable refuses what would show a secret to all who may read the check, or its outcome.
func (c WaveCheck) Storable() error {
	address, headers, _ := c.request()
	if c.CEL != nil && strings.EqualFold(c.CEL.Kind, "Secret") {
		return errors.New("a check that a worker runs cannot read Secrets, since its outcome would give their values away")
	} else if before, _, _, err := splitURL(address); err == nil && strings.Contains(before, "@") {
		return errors.New("the hub would show the URL's user and password to readers; send them in a header, with ${env.NAME}")
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if credentialHeader.MatchString(name) && !strings.Contains(headers[name], "${env.") {
			return fmt.Errorf("the hub would show header %s to readers; write ${env.NAME}, which reads the worker's environment", name)
		}
	}
	return nil
}

// Allowed is all that other people's checks may use of this machine: origins such as https://HOST:PORT,
// programs and CA files as a check names them, and env.NAME.
type Allowed []string

// NotAllowedError names the entry that an [Allowed] lacks.
type NotAllowedError struct{ Entry string }

func (e *NotAllowedError) Error() string { return fmt.Sprintf("%.300q is not allowed", e.Entry) }

// Validate refuses a URL that is more than an origin, as it would seem to allow less than it does.
func (a Allowed) Validate() error {
	for _, entry := range a {
		if entry == "" || strings.Contains(entry, "${") {
			return errors.New("an entry is empty, or has a variable; write it out")
		} else if !strings.Contains(entry, "://") {
			continue
		}
		u, err := url.Parse(entry)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || entry != u.Scheme+"://"+u.Host {
			return errors.New("a URL is allowed by its origin alone, such as https://metrics.example.com:9090, with no path")
		}
	}
	return nil
}

// Expect evaluates a CEL check in a cluster.
type Expect func(context.Context, CEL, time.Duration) error

// Bind is the one rule for a check that someone else has stored. It gives a run of the check, unless that
// needs more than is allowed. expect is nil where there is no cluster.
func (a Allowed) Bind(c WaveCheck, vars Vars, expect Expect) (run func(context.Context) error, _ error) {
	if err := c.Storable(); err != nil {
		return nil, err
	} else if c.CEL != nil && expect == nil {
		return nil, errors.New("a cel check needs a cluster")
	} else if c.CEL != nil {
		return func(ctx context.Context) error { return expect(ctx, *c.CEL, c.Timeout()) }, nil
	}
	admitted, err := a.Admit(c, vars)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, c.Timeout())
		defer cancel()
		return admitted.Run(ctx, vars)
	}, nil
}

// Admit gives the probe of a check that needs nothing else.
func (a Allowed) Admit(c WaveCheck, vars Vars) (p Probe, _ error) {
	var needs []string
	switch {
	case c.Command != nil && len(c.Command.Argv) > 0:
		p, needs = Command{Argv: c.Command.Argv, Foreign: true}, []string{c.Command.Argv[0]}
		if strings.Contains(needs[0], "://") || strings.HasPrefix(needs[0], "env.") {
			return nil, fmt.Errorf("%.80q names no program", needs[0])
		}
	case c.HTTP != nil:
		p = *c.HTTP
	case c.Prometheus != nil:
		p = *c.Prometheus
	default:
		return nil, errors.New("this worker does not know its kind; upgrade it")
	}
	if c.Command == nil {
		var err error
		if needs, err = c.needs(vars); err != nil {
			return nil, err
		}
	}
	for _, entry := range needs {
		if !slices.Contains(a, entry) {
			return nil, &NotAllowedError{entry}
		}
	}
	return p, CheckEnvironment(p)
}

// needs reads no variable of the environment, so that a refusal does not tell which are set.
func (c WaveCheck) needs(vars Vars) ([]string, error) {
	address, headers, caFile := c.request()
	u, err := expandURL(address, vars)
	if err != nil {
		return nil, err
	}
	needs := []string{u.Scheme + "://" + u.Host}
	if caFile != "" {
		needs = append(needs, caFile)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if strings.EqualFold(name, "Host") {
			// A proxy sends the request to this host, and not to the URL's.
			host, err := expand(headers[name], everyName, vars.value)
			if err != nil {
				return nil, err
			}
			needs = append(needs, u.Scheme+"://"+cmp.Or(host, u.Host))
		}
		for _, variable := range References(headers[name]) {
			if strings.HasPrefix(variable, "env.") {
				needs = append(needs, variable)
			}
		}
	}
	return needs, nil
}
