package main

import (
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	defaultJavaBase = "eclipse-temurin:25-jre"

	workerPath   = "/worker"
	javaHostPath = "/java-host" // The worker looks for it beside itself.
	workDir      = "/data"
	userID       = 65532
)

// scripts are what starts Connect in other images. The worker knows what to do under each name.
var scripts = []string{
	"/opt/kafka/kafka_connect_run.sh",
	"/etc/confluent/docker/run",
	"/etc/confluent/docker/healthcheck.sh",
	"/docker-entrypoint.sh",
}

// A release is what the images are made of, apart from the workers.
type release struct {
	version, commit string
	// javaHost is empty for the plain image, which has no base.
	javaHost, javaBase string
}

// config says how a container starts.
func (r release) config() v1.Config {
	return v1.Config{
		Labels: map[string]string{
			"org.opencontainers.image.title":    "Lockstep",
			"org.opencontainers.image.version":  r.version,
			"org.opencontainers.image.revision": r.commit,
		},
		WorkingDir:   workDir,
		User:         fmt.Sprintf("%d:%d", userID, userID),
		ExposedPorts: map[string]struct{}{"8083/tcp": {}},
		Healthcheck:  &v1.HealthConfig{Test: []string{"CMD", workerPath, "health"}},
		Entrypoint:   []string{workerPath},
		Cmd:          []string{"distributed"},
	}
}

// An entry is a file, a folder or a symbolic link in an image.
type entry struct {
	path string
	mode fs.FileMode
	// content is a file's bytes, or a link's target.
	content []byte
	// owner is both the user and the group.
	owner int
}

// layers returns the image's files, those that change least first. In each layer a folder comes before what it holds.
func (r release) layers(worker string) ([][]entry, error) {
	binary, err := os.ReadFile(worker)
	if err != nil {
		return nil, err
	}
	system := []entry{
		{path: "/etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: rootCertificates()},
		{path: "/tmp", mode: fs.ModeDir | fs.ModeSticky | 0o777},
		{path: workDir, mode: fs.ModeDir | 0o755, owner: userID},
	}
	for _, script := range scripts {
		system = append(system, entry{path: script, mode: fs.ModeSymlink | 0o777, content: []byte(workerPath)})
	}
	layers := [][]entry{withFolders(system)}
	if r.javaHost != "" {
		host, err := readTree(r.javaHost, javaHostPath)
		if err != nil {
			return nil, fmt.Errorf("read the Java host in %s: %w", r.javaHost, err)
		}
		layers = append(layers, withFolders(host))
	}
	return append(layers, []entry{{path: workerPath, mode: 0o755, content: binary}}), nil
}

// rootCertificates are Mozilla's. Those of the machine that builds could include a company's own.
func rootCertificates() (text []byte) {
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only up to some date.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// readTree returns the files in a folder of this machine, as they are to be at target.
func readTree(folder, target string) (files []entry, _ error) {
	tree := os.DirFS(folder)
	err := fs.WalkDir(tree, ".", func(name string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		files = append(files, entry{path: path.Join(target, name), mode: 0o644, content: content})
		return err
	})
	if err == nil && len(files) == 0 {
		err = fs.ErrNotExist
	}
	return files, err
}

// withFolders adds the folders that the entries are in, and sorts them all.
func withFolders(entries []entry) []entry {
	all := slices.Clone(entries)
	for _, e := range entries {
		for folder := path.Dir(e.path); folder != "/"; folder = path.Dir(folder) {
			all = append(all, entry{path: folder, mode: fs.ModeDir | 0o755})
		}
	}
	slices.SortStableFunc(all, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return slices.CompactFunc(all, func(a, b entry) bool { return a.path == b.path })
}
