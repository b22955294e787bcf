package cluster

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/worker"
)

type file struct{ restart bool }

func fileOf(worker.BridgeWorkerPayload) *file                         { return &file{} }
func (*file) wrap([]byte) ([]byte, []string, error)                   { return nil, nil, errors.ErrUnsupported }
func (*file) unwrap(object.Map, []byte) ([]byte, error)               { return nil, errors.ErrUnsupported }
func (*operation) noteStarted(context.Context) error                  { return nil }
func (*operation) restartUsers(context.Context, *client.Client) error { return nil }
func (*operation) refresh(context.Context) (worker.ActionResult, error) {
	return worker.ActionResult{}, errors.ErrUnsupported
}
func (*operation) bringIn(context.Context) (worker.ActionResult, error) {
	return worker.ActionResult{}, errors.ErrUnsupported
}
