package kube

import (
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/kube/object"
)

// minHidden is the length below which a value is hidden only in its Secret, as
// "admin" or "true" would be hidden everywhere.
const minHidden = 8

func longEnough(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return len(value) < minHidden })
}

func (in Input) secretValues() []string {
	var values []string
	for _, o := range in.Objects {
		if o.Kind == "Secret" {
			values = append(values, object.SecretValues(decoded(o.JSON))...)
		}
	}
	return longEnough(values)
}

// Hide removes the input's secret values from a text such as a log.
func (in Input) Hide(text string) string { return object.Hide(text, in.allSecrets()) }

func (in Input) allSecrets() []string { return append(in.secretValues(), longEnough(in.Sensitive)...) }

// hider returns what hides secret values in the strings of other objects. One
// from an encrypted file is hidden wherever it occurs. One from a Secret is hidden
// only as a whole string, or the user "postgres" would hide the image.
func (in Input) hider() func(string) string {
	encrypted, whole := longEnough(in.Sensitive), map[string]bool{}
	for _, value := range in.secretValues() {
		whole[value] = true
	}
	return func(text string) string {
		if whole[text] {
			return object.Hidden
		}
		return object.Hide(text, encrypted)
	}
}

// HideInObjects removes secret values from the content of the input's objects.
func (in Input) HideInObjects() {
	hide := in.hider()
	for i, o := range in.Objects {
		m := decoded(o.JSON)
		for key, value := range m {
			if key != "metadata" {
				m[key] = object.MapStrings(value, hide)
			}
		}
		in.Objects[i].JSON = object.Encode(m)
	}
}

// hideSensitive masks the changes that show a secret value. The value that one
// replaces was presumably secret too.
func (s *survey) hideSensitive(changes []object.Change) {
	if len(changes) == 0 {
		return
	}
	hide := s.hider()
	for i, c := range changes {
		object.MapStrings([]any{c.Old, c.New}, func(text string) string {
			if hide(text) != text {
				changes[i].Old, changes[i].New, changes[i].Masked = nil, nil, true
			}
			return text
		})
	}
}
