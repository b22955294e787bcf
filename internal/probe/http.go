package probe

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// HTTP passes if a GET is answered as expected.
type HTTP struct {
	URL string `json:"url"`
	// Status is the one status that passes; 0 stands for any from 200 to 299.
	Status int `json:"status,omitzero"`
	// Contains must be in the first 4 MiB of the body. Known variables are
	// replaced in it.
	Contains string `json:"contains,omitzero"`
	// Headers' values may also read the environment, with ${env.NAME}.
	Headers map[string]string `json:"headers,omitzero"`
	// CAFile holds the authorities to trust, in place of the system's.
	CAFile string `json:"caFile,omitzero"`
}

// Key depends on the variables that h uses.
func (h HTTP) Key(vars Vars) string {
	return key(h, vars.usedBy(append(slices.Collect(maps.Values(h.Headers)), h.URL, h.Contains)...))
}

// Run sends one request.
func (h HTTP) Run(ctx context.Context, vars Vars) error {
	text, err := expand(h.Contains, Known, vars.value)
	if err != nil {
		return err
	}
	r, err := newRequest(h.URL, h.Headers, h.CAFile, vars)
	if err != nil {
		return err
	}
	switch got, err := r.get(ctx, text != ""); {
	case err != nil:
		return err
	case h.Status == 0 && got.status/100 != 2:
		return r.wrongStatus(got, "2xx")
	case h.Status != 0 && got.status != h.Status:
		return r.wrongStatus(got, strconv.Itoa(h.Status))
	case bytes.Contains(got.body, []byte(text)):
		return nil
	case got.cut:
		return fmt.Errorf("GET %s answered without %q in its first %d MiB", r.shown, r.quote(text), maxBody>>20)
	}
	return fmt.Errorf("GET %s answered without %q in its body", r.shown, r.quote(text))
}
