package pack

import (
	"encoding/json"

	"github.com/lockstep-fleet/lockstep/release"
)

// Content is the source without its Git commit, which moves on while the files stay the same. It is nil for nil.
func (s *Source) Content() json.RawMessage {
	var spec sentSpec
	if s == nil || json.Unmarshal(s.Spec, &spec) != nil {
		return nil
	}
	spec.Source.Origin = release.ReleaseSource{}
	text, _ := json.Marshal([]any{spec, s.Blobs})
	return text
}
