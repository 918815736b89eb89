package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// stage returns the stage of a Dockerfile that makes the same image as an archive has.
func stage(t *testing.T, name, base string) string {
	r := release{version: "$VERSION", commit: "$COMMIT"}
	layers, err := r.layers(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	owners := map[int]bool{}
	for _, e := range slices.Concat(layers...) {
		owners[e.owner] = true
	}
	c := r.config()
	lines := []string{fmt.Sprintf("FROM %s AS %s", base, name), "ARG VERSION COMMIT"}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		lines = append(lines, fmt.Sprintf("COPY --from=files-%s --chown=%d:%[2]d /files/%[2]d/ /", name, owner))
	}
	for _, label := range slices.Sorted(maps.Keys(c.Labels)) {
		lines = append(lines, fmt.Sprintf("LABEL %s=%q", label, c.Labels[label]))
	}
	lines = append(lines, "WORKDIR "+c.WorkingDir, "USER "+c.User, "EXPOSE "+strings.Join(slices.Sorted(maps.Keys(c.ExposedPorts)), " "),
		"HEALTHCHECK CMD "+execForm(c.Healthcheck.Test[1:]), "ENTRYPOINT "+execForm(c.Entrypoint), "CMD "+execForm(c.Cmd))

	written := v1.Config{
		Labels: c.Labels, WorkingDir: c.WorkingDir, User: c.User, ExposedPorts: c.ExposedPorts,
		Healthcheck: &v1.HealthConfig{Test: c.Healthcheck.Test}, Entrypoint: c.Entrypoint, Cmd: c.Cmd,
	}
	if !reflect.DeepEqual(c, written) {
		t.Error("the config has a field for which this test writes no instruction")
	}
	return strings.Join(lines, "\n")
}

func execForm(argv []string) string {
	list, _ := json.Marshal(argv) // Strings always encode.
	return strings.ReplaceAll(string(list), `","`, `", "`)
}

func TestTheDockerfileMakesTheSameImages(t *testing.T) {
	text, err := os.ReadFile("../../Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	// From one FROM to the next, without comments.
	var stages []string
	for line := range strings.Lines(string(text)) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, "FROM ") || len(stages) == 0:
			stages = append(stages, line)
		default:
			stages[len(stages)-1] += "\n" + line
		}
	}
	if want := stage(t, "worker", "scratch"); stages[len(stages)-1] != want {
		t.Errorf("the Dockerfile must end with this stage:\n%s", want)
	}
	if want := stage(t, "java", defaultJavaBase); !slices.Contains(stages, want) {
		t.Errorf("the Dockerfile must have this stage:\n%s", want)
	}
}
