package state

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
)

// secret is as much of a Secret as is needed here.
type secret struct {
	Metadata  metadata          `json:"metadata"`
	Type      string            `json:"type,omitempty"`
	Immutable bool              `json:"immutable,omitempty"`
	Data      map[string][]byte `json:"data,omitempty"`
}

type metadata struct {
	Name            string            `json:"name,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	ManagedFields   []struct {
		Manager string    `json:"manager"`
		Time    time.Time `json:"time"`
	} `json:"managedFields,omitempty"`
}

// written returns when Lockstep last changed the object, on the server's clock. It is
// zero for an object that somebody else has made.
func (m metadata) written() time.Time {
	for _, entry := range m.ManagedFields {
		if entry.Manager == manager {
			return entry.Time
		}
	}
	return time.Time{}
}

// token returns that of a chunk's writer, or 0.
func (m metadata) token() int64 {
	token, _ := strconv.ParseInt(m.Labels[labelToken], 10, 64)
	return token
}

// swapSecret writes data to the Secret that holds one part of a release's state, on
// condition that it is still as it was. One that had no UID is created.
func swapSecret(
	ctx context.Context, c *client.Client, t client.Target, release, part string, was metadata, data map[string][]byte,
) (metadata, error) {
	write, next := c.Patch, secret{Metadata: metadata{UID: was.UID, ResourceVersion: was.ResourceVersion}, Data: data}
	if was.UID == "" {
		write, next.Type = c.Create, "lockstep.dev/"+part
		next.Metadata = metadata{Name: t.Name, Labels: map[string]string{labelPart: part, labelRelease: release}}
	}
	// Nil data becomes null, which removes its key.
	body, err := json.Marshal(next)
	if err != nil {
		return metadata{}, fmt.Errorf("encode Secret %s/%s: %w", t.Namespace, t.Name, err)
	}
	reply, err := write(ctx, t, body, client.Write{Manager: manager, MetadataOnly: true})
	if err != nil {
		return metadata{}, err
	}
	var written secret
	if err := json.Unmarshal(reply, &written); err != nil {
		return metadata{}, fmt.Errorf("read the reply to a write of Secret %s/%s: %w", t.Namespace, t.Name, err)
	}
	return written.Metadata, nil
}

// raced reports a write whose object has changed, or gone, since it was read.
func raced(t client.Target, err error) bool { return client.IsConflict(err) || t.IsAbsent(err) }
