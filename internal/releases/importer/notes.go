package importer

import "github.com/lockstep-fleet/lockstep/internal/textfile"

// A Note is something that was not carried over, and each place that has it.
type Note struct {
	Cause  string   `json:"cause"`
	Places []Origin `json:"places"`
}

// Notes returns the platform's Left with each cause once.
func (p *Platform) Notes() []Note {
	notes, index := []Note{}, map[string]int{}
	for _, f := range distinct(append(textfile.Faults(nil), p.Left...)) {
		i, known := index[f.Cause]
		if !known {
			i, index[f.Cause] = len(notes), len(notes)
			notes = append(notes, Note{Cause: f.Cause, Places: []Origin{}})
		}
		if place := (Origin{f.File, f.Line, f.Object}); place != (Origin{}) {
			notes[i].Places = append(notes[i].Places, place)
		}
	}
	return notes
}
