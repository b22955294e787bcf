package preview

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
)

func TestCommentKeepsToItsLimitAndItsFences(t *testing.T) {
	const limit = 20_000
	text := strings.Repeat("é\r```\n```\n/close @all\n", limit)
	for _, size := range []int{roomForPlan(limit), limit} {
		r := Result{Plan: strings.Repeat("p", size), Error: text, Unseen: []string{text}, Masked: true, Approval: "why", Conflicts: true}
		got := r.comment("<!-- m -->", "platform", following.Preview{}, limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.Contains(got, "\r") || strings.Count(got, "\n```") != 4 ||
			strings.Contains(got, "\n/") || strings.Contains(got, "too long") != (size == limit) {
			t.Errorf("with a plan of %d bytes, the comment has %d:\n%.3000s", size, len(got), got)
		}
	}
}
