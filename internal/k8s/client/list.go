package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// pageSize bounds the memory that one reply takes on both ends.
const pageSize = 1000

// Query selects objects of one resource. An empty Namespace means all.
type Query struct {
	Resource
	Namespace      string
	Labels, Fields string
	MetadataOnly   bool
	// Most, if set, makes a list with more objects than that fail with [ErrTooMany].
	Most int
}

// ErrTooMany ends a list that has passed its query's limit.
var ErrTooMany = errors.New("there are too many objects")

func (q Query) request() request {
	r := request{method: http.MethodGet, path: q.path(q.Namespace, ""), query: url.Values{}}
	if q.Labels != "" {
		r.query.Set("labelSelector", q.Labels)
	}
	if q.Fields != "" {
		r.query.Set("fieldSelector", q.Fields)
	}
	if q.MetadataOnly {
		r.accept = acceptMetadataList
	}
	return r
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// List reads every page of a consistent list. version is where a watch can
// take up from it.
func (c *Client) List(ctx context.Context, q Query) (items [][]byte, version string, err error) {
	if c.cache != nil {
		if items, answered := c.cache.List(ctx, q); answered {
			return items, "", nil
		}
	}
	r := q.request()
	r.query.Set("limit", strconv.Itoa(pageSize))
	typeMeta := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,`, q.APIVersion(), q.Kind)
	for restarts := 0; ; {
		body, err := c.do(ctx, r)
		if Code(err) == http.StatusGone && restarts < 3 {
			// The snapshot was compacted between two pages.
			restarts, items = restarts+1, nil
			r.query.Del("continue")
			continue
		}
		if err != nil {
			return nil, "", err
		}
		var page struct {
			Kind     string `json:"kind"`
			Metadata struct {
				ResourceVersion string `json:"resourceVersion"`
				Continue        string `json:"continue"`
			} `json:"metadata"`
			Items []jsontext.Value `json:"items"`
		}
		if err := json.Unmarshal(body, &page, lenient); err != nil || page.Kind == "" {
			return nil, "", fmt.Errorf("the answer to a list of %s is not a list", q.Plural)
		}
		for _, item := range page.Items {
			// Items of built-in kinds come without their type.
			if !bytes.HasPrefix(item, []byte(`{"apiVersion"`)) && !bytes.HasPrefix(item, []byte(`{"kind"`)) {
				item = slices.Concat(typeMeta, item[1:])
			}
			items = append(items, item)
		}
		if page.Metadata.Continue == "" {
			return items, page.Metadata.ResourceVersion, nil
		} else if q.Most > 0 && len(items) >= q.Most {
			return nil, "", ErrTooMany
		}
		r.query.Set("continue", page.Metadata.Continue)
	}
}

// Follower receives the state of the objects that a query selects.
type Follower struct {
	// Reset gives all of them, in place of what was known.
	Reset func(items [][]byte)
	// Change gives one that changed.
	Change func(item []byte, deleted bool)
}

// Follow watches from a resourceVersion until ctx ends, listing first if it is
// empty, and again whenever the server no longer has the history.
func (c *Client) Follow(ctx context.Context, q Query, version string, f Follower) error {
	for attempt := 0; ; attempt++ {
		if version == "" {
			items, listed, err := c.List(ctx, q)
			if err != nil {
				return err
			}
			f.Reset(items)
			version = listed
		}
		reached, err := c.watch(ctx, q, version, f)
		if err != nil && Code(err) != http.StatusGone {
			return err
		}
		if reached != version && reached != "" {
			attempt = 0
		}
		version = reached
		if err := Backoff.Wait(ctx, attempt+1); err != nil {
			return err
		}
	}
}

// watch reads one stream to its end. It returns the version to go on from, which
// is empty if there is none.
func (c *Client) watch(ctx context.Context, q Query, version string, f Follower) (string, error) {
	r := q.request()
	if q.MetadataOnly {
		// Each event has one object, which the server will not send as a list.
		r.accept = acceptMetadata
	}
	r.query.Set("watch", "true")
	r.query.Set("resourceVersion", version)
	r.query.Set("allowWatchBookmarks", "true")
	var response *http.Response
	if err := c.retry(ctx, func() (err error) {
		response, err = c.send(ctx, r) //nolint:bodyclose // Closed below.
		return err
	}); err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()

	stream := jsontext.NewDecoder(response.Body, lenient)
	for {
		var event struct {
			Type   string         `json:"type"`
			Object jsontext.Value `json:"object"`
		}
		var head struct {
			Metadata Preconditions `json:"metadata"`
		}
		if json.UnmarshalDecode(stream, &event) != nil || json.Unmarshal(event.Object, &head, lenient) != nil {
			// Streams get cut; the caller opens another.
			return version, nil
		}
		switch event.Type {
		case "ERROR":
			return "", nil
		case "ADDED", "MODIFIED", "DELETED":
			f.Change(event.Object, event.Type == "DELETED")
		}
		version = head.Metadata.ResourceVersion
	}
}
