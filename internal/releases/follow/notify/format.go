package notify

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
)

// maxSlackText is the most characters of a text object. A card stays below the 28 KB of Teams by the limits of a message.
const maxSlackText = 3000

type object = map[string]any

func (m *message) bodyFor(kind Kind) []byte {
	var value any = m
	switch kind {
	case Slack:
		value = m.slack()
	case Teams:
		value = m.teams()
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	// These types cannot fail to.
	_ = encoder.Encode(value)
	return body.Bytes()
}

// visible replaces the characters that would hide or reorder those around them.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) {
			return ' '
		}
		return r
	}, text)
}

// slackEscapes has the characters that make Slack's links and mentions.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackText(text string) string {
	escaped := []rune(slackEscapes.Replace(visible(text)))
	if len(escaped) <= maxSlackText {
		return string(escaped)
	}
	start := string(escaped[:maxSlackText-1])
	if entity := strings.LastIndex(start, "&"); entity > strings.LastIndex(start, ";") {
		start = start[:entity]
	}
	return start + "…"
}

func (m *message) slack() object {
	title := slackText(m.title())
	blocks := []object{{"type": "section", "text": object{"type": "mrkdwn", "text": "*" + title + "*", "verbatim": true}}}
	for _, text := range m.paragraphs() {
		blocks = append(blocks, object{"type": "section", "text": object{"type": "plain_text", "text": slackText(text), "emoji": false}})
	}
	return object{"text": title, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}
}

// teams uses TextRun, the only text of a card that is not Markdown. A mention would need an entity, and the card has none.
func (m *message) teams() object {
	colour := "Attention"
	switch {
	case m.Data.State == following.Committed, m.Type == typeDrift && m.Data.Unrepaired == 0:
		colour = "Good"
	case m.Data.State == following.Approval:
		colour = "Warning"
	}
	block := func(text string, run object) object {
		// Even a TextRun works out {{DATE(…)}} and {{TIME(…)}}.
		run["type"], run["text"] = "TextRun", strings.NewReplacer("{{DATE", "{{ DATE", "{{TIME", "{{ TIME").Replace(visible(text))
		return object{"type": "RichTextBlock", "inlines": []object{run}}
	}
	body := []object{block(m.title(), object{"weight": "Bolder", "color": colour})}
	for _, text := range m.paragraphs() {
		body = append(body, block(text, object{}))
	}
	card := object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body}
	return object{"type": "message", "attachments": []object{{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}}}
}
