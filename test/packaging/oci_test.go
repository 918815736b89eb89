//go:build e2e

package packaging

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// An image is one platform's, unpacked with tar and read without the library that wrote it.
type image struct {
	root string

	Architecture string
	Config       struct {
		User, WorkingDir     string
		Entrypoint, Cmd, Env []string
		Labels               map[string]string
		Healthcheck          struct{ Test []string }
	}
}

type descriptor struct {
	Digest   string
	Size     int
	Platform struct{ OS, Architecture string }
}

// A layout is the folder that an OCI archive unpacks to.
type layout string

// blob returns the file that a descriptor names, once it has checked that.
func (l layout) blob(t *testing.T, d descriptor) string {
	path := filepath.Join(string(l), "blobs", strings.Replace(d.Digest, ":", "/", 1))
	content, err := os.ReadFile(path)
	must(t, err)
	if digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content)); digest != d.Digest || len(content) != d.Size {
		t.Fatalf("%+v names %d bytes with the digest %s", d, len(content), digest)
	}
	return path
}

func readJSON[T any](t *testing.T, path string) T {
	return decode[T](t, []byte(readText(t, path)))
}

// unpack returns the images in an archive, by architecture.
func unpack(t *testing.T, archive string) map[string]*image {
	type index struct{ Manifests []descriptor }
	folder := layout(t.TempDir())
	run(t, string(folder), "tar", "-xf", archive)
	tags := readJSON[index](t, filepath.Join(string(folder), "index.json")).Manifests
	if len(tags) != 1 {
		t.Fatalf("the archive has the tags %+v", tags)
	}
	images := map[string]*image{}
	for _, d := range readJSON[index](t, folder.blob(t, tags[0])).Manifests {
		manifest := readJSON[struct {
			Config descriptor
			Layers []descriptor
		}](t, folder.blob(t, d))
		unpacked := readJSON[*image](t, folder.blob(t, manifest.Config))
		if d.Platform.OS != "linux" || d.Platform.Architecture != unpacked.Architecture {
			t.Errorf("an image for %s is listed under %v", unpacked.Architecture, d.Platform)
		}
		unpacked.root = newRoot(t)
		for _, layer := range manifest.Layers {
			run(t, unpacked.root, "tar", "--numeric-owner", "-xpzf", folder.blob(t, layer))
		}
		images[unpacked.Architecture] = unpacked
	}
	return images
}

// newRoot returns a folder that lasts as long as the suite.
func newRoot(t *testing.T) string {
	root, err := os.MkdirTemp(bed.Dir(), "root-") //nolint:usetesting // The image outlives the test that unpacks it.
	must(t, err)
	must(t, os.Chmod(root, 0o755))
	return root
}

var shared struct {
	sync.Mutex
	image *image
}

// workerImage returns what `make image` makes of the worker that the other suites run.
func workerImage(t *testing.T) *image {
	shared.Lock()
	defer shared.Unlock()
	if shared.image == nil {
		binary, err := bed.LockstepBinary(t.Context())
		must(t, err)
		dist := t.TempDir()
		run(t, checkout(t), "make", "image", "DIST="+dist, "WORKERS="+binary)
		shared.image = unpack(t, filepath.Join(dist, "lockstep-image.tar"))[runtime.GOARCH]
	}
	return shared.image
}

// container returns a new container, whose entry point and command are the image's where they are nil.
func (i *image) container(t *testing.T, entrypoint, command []string) testbed.Container {
	c := testbed.Container{Root: newRoot(t), Env: slices.Clone(i.Config.Env), WorkDir: i.Config.WorkingDir}
	_, err := fmt.Sscanf(i.Config.User, "%d:%d", &c.UID, &c.GID)
	must(t, err)
	run(t, "", "cp", "--archive", "--link", i.root+"/.", c.Root)
	// A test that may not run containers is left out here, before it starts anything.
	_, err = withArgv(c, "/worker", "version").Run(t.Context())
	must(t, err)

	// As in Docker and Kubernetes, another entry point does away with the image's command.
	if entrypoint == nil {
		if entrypoint = i.Config.Entrypoint; command == nil {
			command = i.Config.Cmd
		}
	}
	return withArgv(c, slices.Concat(entrypoint, command)...)
}

func withArgv(c testbed.Container, argv ...string) testbed.Container {
	c.Argv = argv
	return c
}

// mount puts a file in a container.
func mount(t *testing.T, c testbed.Container, path, text string) {
	must(t, os.MkdirAll(filepath.Dir(c.Root+path), 0o755))
	must(t, os.WriteFile(c.Root+path, []byte(text), 0o644))
}

func start(t *testing.T, c testbed.Container, addr string) *testbed.Worker {
	worker, err := bed.StartContainer(t.Context(), c, addr)
	must(t, err)
	worker.KillAfter(t)
	return worker
}

func mustStopCleanly(t *testing.T, worker *testbed.Worker) {
	t.Helper()
	if code, err := worker.Terminate(t.Context()); err != nil || code != 0 {
		t.Errorf("SIGTERM: exit code %d, error %v", code, err)
	}
}
