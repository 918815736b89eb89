package testbed

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// An OpenSearchServer is a node that its owner may stop and start.
type OpenSearchServer struct {
	*OpenSearch
	*Process
}

// StartOpenSearch starts a new one-node cluster on port, which may be [AnyPort].
func (b *Bed) StartOpenSearch(ctx context.Context, port int) (*OpenSearchServer, error) {
	in, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("opensearch")
	if err != nil {
		return nil, err
	}
	addr, flags, err := p.searchNodeFlags(port)
	if err != nil {
		return nil, err
	}

	config := filepath.Join(p.dir, "config")
	if err := copySearchConfig(config, filepath.Join(in.openSearchHome(), "config")); err != nil {
		return nil, err
	}
	if err := p.avoidRoot(); err != nil {
		return nil, err
	}

	search := &OpenSearch{API{URL: "http://" + addr}}
	p.ready = search.Ready
	p.env = []string{
		"OPENSEARCH_JAVA_HOME=" + in.javaHome(),
		"OPENSEARCH_PATH_CONF=" + config,
		"OPENSEARCH_TMPDIR=" + p.dir,
	}
	if len(b.ServerJVM) > 0 {
		// Its own options choose G1, and a JVM refuses two collectors.
		p.env = append(p.env, "OPENSEARCH_JAVA_OPTS=-XX:-UseG1GC -XX:-AlwaysPreTouch "+strings.Join(b.ServerJVM, " "))
	}
	p.argv = append([]string{filepath.Join(in.openSearchHome(), "bin", "opensearch")}, flags...)
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &OpenSearchServer{search, p}, nil
}

// searchNodeFlags returns the address of a lone node of OpenSearch or Elasticsearch, and the flags that make it so.
func (p *Process) searchNodeFlags(port int) (addr string, flags []string, err error) {
	if addr, err = listenAddr(port); err != nil {
		return "", nil, err
	}
	transportAddr, err := FreeAddr()
	return addr, []string{
		"-Ediscovery.type=single-node",
		"-Enetwork.host=127.0.0.1",
		"-Ehttp.port=" + portOf(addr),
		"-Etransport.port=" + portOf(transportAddr),
		"-Epath.data=" + filepath.Join(p.dir, "data"),
		"-Epath.logs=" + filepath.Join(p.dir, "logs"),
		"-Ecluster.routing.allocation.disk.threshold_enabled=false",
	}, err
}

// writesToHome matches the JVM options that would write into the installation,
// which all nodes share.
var writesToHome = regexp.MustCompile(`(?m)^.*(logs/|HeapDump).*$`)

func copySearchConfig(dst, src string) error {
	if err := os.CopyFS(dst, os.DirFS(src)); err != nil {
		return err
	}
	path := filepath.Join(dst, "jvm.options")
	options, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return writeFile(path, writesToHome.ReplaceAllString(string(options), ""))
}

// avoidRoot is for a server that refuses to run as root. Under root, it gives the process and its folder to the user nobody.
func (p *Process) avoidRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	p.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(uid), int(gid))
	})
}
