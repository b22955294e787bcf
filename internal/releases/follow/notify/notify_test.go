package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/release"
)

const key = "0123456789abcdef"

// service takes the place of the network, so that a test's clock can be a false one.
type service struct {
	*Notifier
	// answers are such as "429 30", with a Retry-After, or "cut" or "hang". The last is repeated.
	answers []string
	start   time.Time
	log     strings.Builder

	mu       sync.Mutex
	tries    []try
	outcomes map[Outcome]int
}

type try struct {
	after  time.Duration
	header http.Header
	body   string
}

func serve(t *testing.T, kind Kind, answers ...string) *service {
	s := &service{answers: answers, start: time.Now(), outcomes: map[Outcome]int{}}
	before := client.Transport
	client.Transport = s
	t.Cleanup(func() { client.Transport = before })
	s.Notifier = Start([]Destination{{kind, fixed("https://hooks.example.com/sesame"), fixed(key)}},
		slog.New(slog.NewTextHandler(&s.log, nil)), func(_ Kind, o Outcome) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.outcomes[o]++
		})
	return s
}

func fixed(text string) func() (string, error) { return func() (string, error) { return text, nil } }

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	answer := s.answers[min(len(s.tries), len(s.answers)-1)]
	if r.Context().Err() == nil {
		s.tries = append(s.tries, try{time.Since(s.start), r.Header, string(body)})
	}
	switch answer {
	case "cut":
		return nil, errors.New("connection reset")
	case "hang":
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	status, wait, _ := strings.Cut(answer, " ")
	response := &http.Response{Header: http.Header{"Retry-After": {wait}}, Body: http.NoBody}
	_, err := fmt.Sscan(status, &response.StatusCode)
	return response, err
}

func event(state following.State, text string) follow.Event {
	commit := release.Commit{ID: "0123456789", Author: text, Subject: text}
	return follow.Event{Stack: "platform", Standing: following.Standing{Commit: commit, State: state, Revision: 4, Cause: text}}
}

func TestRetries(t *testing.T) {
	for answers, want := range map[string]string{
		"200":                                   "[0s] map[sent:1]",
		"cut,500,408,202":                       "[0s 1s 3s 7s] map[retried:3 sent:1]",
		"hang,200":                              "[0s 11s] map[retried:1 sent:1]",
		"429 30,429 soon,200":                   "[0s 30s 32s] map[retried:2 sent:1]",
		"503 Sat, 01 Jan 2000 00:02:00 GMT;200": "[0s 2m0s] map[retried:1 sent:1]",
		"429 1500":                              "[0s 25m0s 50m0s] map[dropped:1 retried:2]",
		"429 4000000000":                        "[0s] map[dropped:1]",
		"404":                                   "[0s] map[dropped:1]",
		"302":                                   "[0s] map[dropped:1]",
	} {
		synctest.Test(t, func(t *testing.T) {
			list := strings.Split(answers, ";")
			if len(list) == 1 {
				list = strings.Split(answers, ",")
			}
			s := serve(t, Webhook, list...)
			s.Commit(event(following.Committed, "text"))
			time.Sleep(2 * maxAge)
			s.Close(time.Second)
			var times []time.Duration
			for _, try := range s.tries {
				times = append(times, try.after)
				mac := hmac.New(sha256.New, []byte(key))
				_, _ = fmt.Fprintf(mac, "%s.%d.%s", s.tries[0].header.Get("Webhook-Id"), s.start.Add(try.after).Unix(), try.body)
				if got := try.header.Get("Webhook-Signature"); got != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
					t.Errorf("%s: the signature %q is not that of the first ID, this time and the body", answers, got)
				}
			}
			if got := fmt.Sprint(times, s.outcomes); got != want || strings.Contains(s.log.String(), "sesame") {
				t.Errorf("%s gave %s, want %s\n%s", answers, got, want, &s.log)
			}
		})
	}
}

func TestAFullQueueKeepsTheLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, Slack, "hang", "200")
		for i := range 3 * maxQueued {
			s.Commit(event(following.Committed, fmt.Sprint("number ", i)))
			synctest.Wait()
		}
		if waited := time.Since(s.start); waited != 0 {
			t.Errorf("the follower was held up for %s", waited)
		}
		s.Close(time.Minute)
		if last := s.tries[len(s.tries)-1].body; s.outcomes[Sent] != maxQueued+1 || !strings.Contains(last, "number 299") {
			t.Errorf("the outcomes are %v, and the last message is %s", s.outcomes, last)
		}
	})
}

func TestClose_TriesOnceMoreAndGivesUp(t *testing.T) {
	for last, want := range map[string]string{"200": "0s 1", "hang": "3s 0"} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, Slack, "500", last)
			s.Commit(event(following.Reverted, "text"))
			synctest.Wait()
			s.Close(3 * time.Second)
			if got := fmt.Sprint(time.Since(s.start), s.outcomes[Sent]); got != want {
				t.Errorf("with %s, the time and the number sent are %s, want %s", last, got, want)
			}
		})
	}
}

func TestWhatIsToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, Webhook, "200")
		for _, state := range strings.Fields("waiting running approval parked halted committed unchanged refused reverted superseded held") {
			e := event(following.State(state), "text")
			s.Commit(e)
			e.Again = true
			s.Commit(e)
		}
		for range 20 {
			for _, state := range []drift.State{drift.Found, drift.Repaired, drift.Gone} {
				s.Drift(drift.Report{State: state})
			}
		}
		time.Sleep(time.Minute)
		s.Drift(drift.Report{State: drift.Fight})
		s.Close(time.Second)
		var got []string
		for _, try := range s.tries {
			var m message
			if err := json.Unmarshal([]byte(try.body), &m); err != nil {
				t.Fatal(err)
			}
			got = append(got, strings.TrimSuffix(fmt.Sprint(m.Type, " ", len(m.Data.Objects), m.Data.Count, m.Data.Unrepaired), " 0 0 0"))
		}
		want := []string{"commit.approval", "commit.halted", "commit.committed", "commit.refused", "commit.reverted",
			"stack.drift 10 20 0", "stack.drift 1 1 1"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// texts returns each text of a body, after the type of its object.
func texts(value any) (all []string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			all = append(all, texts(item)...)
		}
	case object:
		if text, ok := v["text"].(string); ok {
			all = append(all, fmt.Sprint(v["type"], " ", text))
		}
		for _, item := range v {
			all = append(all, texts(item)...)
		}
	}
	return all
}

func TestTextStaysTextAndFits(t *testing.T) {
	const markup = "<!channel> [here](https://example.com) {{DATE(2017-02-14T06:08:39Z)}} \u202e\x1b"
	for _, text := range []string{markup, strings.Repeat("&", 9000), strings.Repeat(`"`, 9000), strings.Repeat("😀", 9000), ""} {
		drifted := newMessage(typeDrift, data{Stack: "platform"})
		for range 50 {
			drifted.Data.add(drift.Report{Object: text, Fields: []string{text}, Managers: []string{text}, Cause: text})
		}
		for _, m := range []*message{ofCommit(event(following.Approval, text)), drifted} {
			for kind, plain := range map[Kind]string{Slack: "plain_text ", Teams: "TextRun "} {
				body := m.bodyFor(kind)
				var value any
				if err := json.Unmarshal(body, &value); err != nil {
					t.Fatal(err)
				}
				if size := 2 * len(utf16.Encode([]rune(string(body)))); kind == Teams && size > 28_000 {
					t.Errorf("a card has %d bytes", size)
				}
				for _, got := range texts(value) {
					content, isPlain := strings.CutPrefix(got, plain)
					switch {
					case !isPlain && !strings.HasSuffix(strings.TrimSuffix(got, "*"), m.title()), strings.ContainsAny(got, "\u202e\x1b"),
						kind == Slack && strings.ContainsAny(strings.ReplaceAll(content, "<nil>", ""), "<>"),
						kind == Slack && strings.Count(got, "&") != strings.Count(got, "t;")+strings.Count(got, "&amp;"),
						kind == Teams && strings.Contains(got, "{{DATE"):
						t.Errorf("%s would not show this as text: %.200q", kind, got)
					case content == "" || len([]rune(content)) > maxSlackText:
						t.Errorf("%s gets a text of %d characters", kind, len([]rune(content)))
					}
				}
			}
		}
	}
}

func TestCheck_QuotesNoSecret(t *testing.T) {
	for _, c := range [][3]string{
		{"sesame", key, "must be such as"},
		{"https://example.com/\nsesame", key, "must be such as"},
		{"https://me:sesame@example.com", key, "user or password"},
		{"https://example.com", "sesame", "16 bytes"},
		{"https://example.com", "whsec_sesame!sesame!sesame!sesame", "base64"},
	} {
		err := Destination{Webhook, fixed(c[0]), fixed(c[1])}.Check()
		if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q gave %v", c, err)
		}
	}
}
