package release

// Commit is a commit in Git. Its texts are its author's, and so are untrusted.
type Commit struct {
	ID string `json:"id"`
	// Ref is the branch or the tag at which it was found.
	Ref     string `json:"ref,omitempty"`
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// Short is the start of the ID, as people quote it.
func (c Commit) Short() string { return c.ID[:min(len(c.ID), 7)] }
