package javahost

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestALongLineGivesNoPartOfASecretAway(t *testing.T) {
	var logged strings.Builder
	host := New(nil, slog.New(slog.NewTextHandler(&logged, nil)))
	host.Conceal("id", strings.NewReplacer("open sesame", "[hidden]").Replace)
	printed := host.log.capture()
	for _, part := range []string{strings.Repeat(".", maxLineBytes-2), "open ses", "ame\nopen", " sesame\n"} {
		fmt.Fprint(printed, part)
	}
	if got := logged.String(); strings.Contains(got, "open") || !strings.Contains(got, "[hidden]") {
		t.Errorf("the log ends in %q", got[max(len(got)-200, 0):])
	}
}
