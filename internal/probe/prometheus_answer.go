package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

var errNotPrometheus = errors.New("got an answer that is not from Prometheus' API; check the URL")

type answer struct {
	Status, Error string
	Warnings      []string
	Data          struct {
		ResultType string
		Result     json.RawMessage
	}
}

type sample struct {
	Metric map[string]string
	// Value is a time, and a number in a string.
	Value     [2]any
	Histogram json.RawMessage
}

func (p Prometheus) judge(a answer, quote func(string) string) error {
	for _, warning := range a.Warnings {
		// A warning is how a server says that data is missing. Some versions
		// list mere advice on style there too.
		if !strings.HasPrefix(warning, "PromQL info:") {
			return fmt.Errorf("may have missed data, as the server warns: %s", quote(warning))
		}
	}
	samples, err := a.samples()
	if err != nil {
		return err
	}
	if len(samples) == 0 && !p.AllowEmpty {
		return errors.New("gave no data; check its labels, or set allowEmpty if that is healthy")
	}
	var first string
	failed := 0
	for _, s := range samples {
		verdict, err := p.verdict(s)
		if err != nil {
			return err
		}
		if verdict == "" {
			continue
		}
		if failed++; failed == 1 {
			first = verdict
			if len(s.Metric) > 0 {
				first += ", for " + quote(s.series())
			}
		}
	}
	switch failed {
	case 0:
		return nil
	case 1:
		return errors.New(first)
	}
	return fmt.Errorf("%s; %d of %d series fail", first, failed, len(samples))
}

func (a answer) samples() (samples []sample, err error) {
	switch a.Data.ResultType {
	case "vector":
		err = json.Unmarshal(a.Data.Result, &samples)
	case "scalar":
		samples = make([]sample, 1)
		err = json.Unmarshal(a.Data.Result, &samples[0].Value)
	case "matrix":
		return nil, errors.New("gave a range of samples; reduce it, as with rate() or max_over_time()")
	case "string":
		return nil, errors.New("gave a string; ask for a number")
	default:
		return nil, errNotPrometheus
	}
	if err != nil {
		return nil, errNotPrometheus
	}
	return samples, nil
}

// verdict is empty for a sample that passes.
func (p Prometheus) verdict(s sample) (string, error) {
	if s.Histogram != nil {
		return "", errors.New("gave a histogram; reduce it, as with histogram_quantile()")
	}
	text, _ := s.Value[1].(string)
	low, high := p.bounds()
	switch value, err := strconv.ParseFloat(text, 64); {
	case err != nil:
		return "", errNotPrometheus
	case math.IsNaN(value) && !p.AllowEmpty:
		return "gave NaN, which passes only with allowEmpty", nil
	case value < low:
		return fmt.Sprintf("gave %v, below the minimum of %v", value, low), nil
	case value > high:
		return fmt.Sprintf("gave %v, above the maximum of %v", value, high), nil
	}
	return "", nil
}

func (s sample) series() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.Metric)) {
		if name != "__name__" {
			pairs = append(pairs, fmt.Sprintf("%s=%q", name, s.Metric[name]))
		}
	}
	return s.Metric["__name__"] + "{" + strings.Join(pairs, ",") + "}"
}
