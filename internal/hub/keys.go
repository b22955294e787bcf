package hub

import (
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/hub/seal"
)

// keys reads what secret data is encrypted with. Hubs that share a database must be
// given the same, so only one with a file of its own makes a key, beside that file.
func (c Config) keys(shared bool) (seal.Keys, error) {
	switch {
	case c.KeyFile != "":
		return seal.Load(c.KeyFile, false)
	case c.Key != "":
		keys, err := seal.Parse(c.Key)
		if err != nil {
			err = fmt.Errorf("LOCKSTEP_KEY: %w", err)
		}
		return keys, err
	case shared:
		return seal.Keys{}, nil
	}
	return seal.Load(c.DB+".key", true)
}
