package apply

import (
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// Text shows the differences, from the cluster's side to that of the files.
func (p *Plan) Text() string {
	var page terminal.Page
	for i := range p.Steps {
		s := &p.Steps[i]
		switch {
		case s.Action == None:
			continue
		case s.Action == Update:
			page.Line("%s (%s) differs. A change restarts its tasks.", s.Name, s.File)
		case s.State == remote.Running:
			page.Line("%s (%s) is new.", s.Name, s.File)
		default:
			page.Line("%s (%s) is new, and is to be %s.", s.Name, s.File, s.State)
		}
		ShowDifferences(&page, s.Differences)
	}
	page.Line("Same as on %s: %d of %d.", p.cluster.URL(), len(p.Steps)-p.Changes(), len(p.Steps))
	return page.String()
}

// ShowDifferences adds a line for each value that goes, and one for each that comes.
func ShowDifferences(page *terminal.Page, differences []catalog.Difference) {
	for _, d := range differences {
		if d.From != nil {
			page.Line("  - %s=%s", visible(d.Key), visible(*d.From))
		}
		if d.To != nil {
			page.Line("  + %s=%s", visible(d.Key), visible(*d.To))
		}
	}
}

// visible quotes a text that begins or ends in white space.
func visible(text string) string {
	if text != strings.TrimSpace(text) {
		return strconv.Quote(text)
	}
	return text
}
