//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const repositoryRoot = "../.."

type composeService struct {
	Build       struct{ Target string }
	Profiles    []string
	DependsOn   map[string]any `yaml:"depends_on"`
	NetworkMode string         `yaml:"network_mode"`
	Command     []string
	Environment map[string]string
	Ports       []string
	Volumes     []string
	Healthcheck struct{ Test []string }
}

func (s composeService) isLoader() bool { return s.Build.Target == "loadexamples" }

func composeServices(t *testing.T) map[string]composeService {
	t.Helper()
	var file struct{ Services map[string]composeService }
	must(t, yaml.Unmarshal(repositoryFile(t, "docker-compose.yml"), &file))
	if len(file.Services) == 0 {
		t.Fatal("docker-compose.yml has no services")
	}
	return file.Services
}

func repositoryFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repositoryRoot, path))
	must(t, err)
	return content
}

func TestComposeServicesFitTheRepository(t *testing.T) {
	services, dockerfile := composeServices(t), string(repositoryFile(t, "Dockerfile"))
	for name, service := range services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
		for _, volume := range service.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			if _, err := os.Stat(filepath.Join(repositoryRoot, source)); err != nil && strings.Contains(source, "/") { // A name alone is one of Docker's volumes.
				t.Errorf("%s mounts what is missing: %v", name, err)
			}
		}
		if target := service.Build.Target; target != "" && !strings.Contains(dockerfile, " AS "+target+"\n") {
			t.Errorf("%s is built from the stage %s, which the Dockerfile lacks", name, target)
		}
	}
	if mode := services["standins"].NetworkMode; mode != "service:worker" {
		t.Errorf("in the network %q, the worker cannot reach the stand-ins' loopback", mode)
	}
}

var exampleHost = regexp.MustCompile(`://([^:/"]+)`)

func TestComposeLoadsEachExampleOnceItsServicesAreUp(t *testing.T) {
	var loaded []string
	for name, service := range composeServices(t) {
		if !service.isLoader() {
			continue
		}
		for _, example := range service.Command {
			loaded = append(loaded, filepath.Join(repositoryRoot, "examples", example))
			for _, url := range exampleHost.FindAllSubmatch(repositoryFile(t, "examples/"+example), -1) {
				if needed := strings.Replace(string(url[1]), "127.0.0.1", "standins", 1); service.DependsOn[needed] == nil {
					t.Errorf("%s loads %s, and does not depend on %s", name, example, needed)
				}
			}
		}
	}
	all, err := filepath.Glob(filepath.Join(repositoryRoot, "examples", "*.json"))
	must(t, err)
	if slices.Sort(loaded); !slices.Equal(loaded, all) {
		t.Errorf("loaded are\n%q\nand the examples are\n%q", loaded, all)
	}
}
