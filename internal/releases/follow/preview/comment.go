package preview

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

// A Result is what the process that plans has found.
type Result struct {
	// Changes counts the members that the pull request changes, and Plan is their plan, in Markdown.
	Changes int
	Plan    string
	// Error is plain text. Unreachable says that another try may end otherwise.
	Error       string
	Unreachable bool
	// Approval says why the merge would wait for one.
	Approval string
	// Masked is set if a member that changes has secrets.
	Masked bool
	// Unseen has a line for each member that can be previewed neither on the branch nor here.
	Unseen []string
	// Unasked names the clusters whose members are shown from the renderings alone.
	Unasked   []string
	Conflicts bool
}

// ownWords is room for all of a comment that is neither the plan nor quoted.
const ownWords = 2000

// roomForPlan leaves an eighth each to the error and to the unseen members.
func roomForPlan(limit int) int { return max(limit*3/4-ownWords, 1) }

func (r *Result) quiet() bool { return r.Changes == 0 && r.Error == "" }

// status has only Lockstep's own words.
func (r *Result) status() (forge.State, string) {
	text := "Changes " + prose.Plural(r.Changes, "member")
	switch {
	case r.Error != "":
		return forge.Failure, "It cannot be planned; the comment says why."
	case r.Changes == 0:
		text = "Changes no member"
	case r.Approval != "":
		text += ", and would need an approval"
	}
	if len(r.Unseen) > 0 {
		text += "; " + prose.Plural(len(r.Unseen), "member") + " could not be previewed"
	}
	return forge.Success, text + "."
}

func (r *Result) comment(marker, stack string, pair following.Preview, limit int) string {
	parts := []string{marker, strings.TrimSpace(r.Plan)}
	say := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	if r.Plan == "" || len(r.Plan) > roomForPlan(limit)+ownWords/2 {
		parts[1] = "### Plan for stack `" + stack + "`"
		say(r.Plan != "", "The plan is too long for a comment.")
	}
	say(r.quiet(), "This pull request changes no member.")
	say(r.Error != "", "**It cannot be planned:**\n\n"+quoted(r.Error, limit/8))
	say(r.Approval != "", "**The merge would wait for an approval:** "+r.Approval+".")
	say(r.Masked, "Secret values are masked. They were neither decrypted nor compared with the clusters'.")
	say(len(r.Unasked) > 0, "A preview asks no worker, so the plan for "+prose.Plural(len(r.Unasked), "cluster")+
		" comes from the renderings alone, with no dry run:\n\n"+quoted(prose.Names(r.Unasked, 5), ownWords/8))
	say(len(r.Unseen) > 0, "These cannot be previewed, on the branch either:\n\n"+quoted(strings.Join(r.Unseen, "\n"), limit/8))
	if r.Conflicts {
		say(true, fmt.Sprintf("This is the plan of `%.7s` alone, which conflicts with `%.7s`.", pair.Head, pair.Base))
	} else {
		say(true, fmt.Sprintf("This is the plan of `%.7s`, merged into `%.7s`.", pair.Head, pair.Base))
	}
	// GitLab runs a line that starts with a slash, and has not always agreed with Markdown on where a fence ends.
	return strings.ReplaceAll(strings.Join(parts, "\n\n"), "\n/", "\n /") + "\n"
}

var controls = regexp.MustCompile(`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]`)

// quoted puts text in a fence. Each line is indented too far to close that.
func quoted(text string, limit int) string {
	var body strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		line = "    " + controls.ReplaceAllString(line, " ")
		if room := limit - body.Len(); len(line) > room {
			body.WriteString(strings.ToValidUTF8(line[:max(room, 0)], "") + "\n    The rest is cut.\n")
			break
		}
		body.WriteString(line + "\n")
	}
	return "```text\n" + body.String() + "```"
}
