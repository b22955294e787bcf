package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/outbound"
	"github.com/lockstep-fleet/lockstep/internal/signature"
)

const (
	sendTimeout = 10 * time.Second
	minKey      = 16
)

var client = outbound.Client(true, sendTimeout)

// A Kind is a service, and so the shape of its messages.
type Kind string

// The kinds.
const (
	Slack   Kind = "slack"
	Teams   Kind = "teams"
	Webhook Kind = "webhook"
)

// A Destination is asked for its secrets at each try, as they may have been rotated. Only a Webhook has a Secret.
type Destination struct {
	Kind        Kind
	URL, Secret func() (string, error)
}

// Check returns what is wrong with its secrets now, and quotes neither.
func (d Destination) Check() error {
	_, _, err := d.secrets()
	return err
}

func (d Destination) secrets() (address string, key []byte, _ error) {
	address, err := d.URL()
	if err != nil {
		return "", nil, err
	}
	if _, err := outbound.Check(address, true); err != nil {
		return "", nil, fmt.Errorf("the URL is refused: %w", err)
	}
	if d.Kind != Webhook {
		return address, nil, nil
	}
	secret, err := d.Secret()
	if err != nil {
		return "", nil, err
	}
	if key = signature.Key(secret); len(key) < minKey {
		return "", nil, fmt.Errorf("the secret must have %d bytes or more, as they are or in base64 after %s", minKey, signature.SecretPrefix)
	}
	return address, key, nil
}

type failure struct {
	cause error
	// final is set for an answer that another try would get too.
	final      bool
	retryAfter time.Duration
}

// send reads no answer's body, which could quote the URL.
func (d Destination) send(ctx context.Context, m *message) *failure {
	address, key, err := d.secrets()
	if err != nil {
		return &failure{cause: err}
	}
	body := m.bodyFor(d.Kind)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return &failure{cause: withoutURL(err), final: true}
	}
	request.Header.Set("Content-Type", "application/json")
	if key != nil {
		request.Header = signature.Header(key, m.id, time.Now(), body)
	}
	response, err := client.Do(request)
	if err != nil {
		return &failure{cause: withoutURL(err)}
	}
	_ = response.Body.Close()
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	passing := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return &failure{fmt.Errorf("it answered with status %d", status), !passing, retryAfter(response.Header.Get("Retry-After"))}
}

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}
