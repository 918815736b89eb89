package testbed

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
)

const (
	// ElasticsearchVersion is that of Elastic's distribution for tests. It has no data streams, and it cannot
	// create the index that holds API keys, so its users and roles are in files.
	ElasticsearchVersion = "8.17.0"
	// That version needs the security manager, which JDK 24 removed.
	elasticsearchJava = "21"
	superuser         = "admin"
)

//go:embed elasticsearch/pom.xml
var elasticsearchPOM string

// An Elasticsearch is a node that takes only TLS and known users. Its client is that of a superuser.
type Elasticsearch struct {
	*OpenSearch
	*Process
	// Certificate is the node's own, as PEM.
	Certificate string
	// Login holds the keys with which a sink connects as the superuser. The users reader, writer and manager
	// have the same password, and only some privileges on indexes.
	Login Properties
}

// InstallElasticsearch fetches Elasticsearch with Maven, and a JDK for it with micromamba.
func InstallElasticsearch(ctx context.Context) (Installation, error) {
	return install(ctx, func(in Installation) []component {
		dir := filepath.Dir(in.elasticsearchHome())
		server := component{
			name: "Elasticsearch " + ElasticsearchVersion, dir: dir, needs: "Maven and a JDK", files: map[string]string{"pom.xml": elasticsearchPOM},
			argv: []string{
				"mvn", "--batch-mode", "--quiet", "--file", filepath.Join(dir, "pom.xml"), "-DoutputDirectory=" + dir,
				"-Dartifact=org.elasticsearch.distribution.integ-test-zip:elasticsearch:" + ElasticsearchVersion + ":zip", "dependency:unpack",
			},
		}
		return []component{server, condaComponent("JDK "+elasticsearchJava, in.elasticsearchJDK(), "openjdk="+elasticsearchJava)}
	})
}

func (in Installation) elasticsearchHome() string {
	return filepath.Join(in.Dir, "elasticsearch", "elasticsearch-"+ElasticsearchVersion)
}

func (in Installation) elasticsearchJDK() string {
	return filepath.Join(in.Dir, "jdk-"+elasticsearchJava)
}

// Elasticsearch returns the node that the bed's users share, which is started on first use.
func (b *Bed) Elasticsearch(ctx context.Context) (*Elasticsearch, error) {
	return b.elasticsearch.get(func() (*Elasticsearch, error) { return b.StartElasticsearch(ctx) })
}

// StartElasticsearch starts a new one-node cluster.
func (b *Bed) StartElasticsearch(ctx context.Context) (*Elasticsearch, error) {
	in, err := InstallElasticsearch(ctx)
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("elasticsearch")
	if err != nil {
		return nil, err
	}
	addr, flags, err := p.searchNodeFlags(AnyPort)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(p.dir, "config")
	if err := copySearchConfig(config, filepath.Join(in.elasticsearchHome(), "config")); err != nil {
		return nil, err
	}
	node := &Elasticsearch{Process: p}
	if err := node.secure(config, "https://"+addr); err != nil {
		return nil, err
	}
	if err := p.avoidRoot(); err != nil {
		return nil, err
	}
	p.ready, p.forks = node.Ready, true
	p.env = []string{
		"ES_JAVA_HOME=" + filepath.Join(in.elasticsearchJDK(), "lib", "jvm"), "ES_PATH_CONF=" + config, "ES_TMPDIR=" + p.dir,
		"CLI_JAVA_OPTS=" + strings.Join(quickJVM, " "),
		"ES_JAVA_OPTS=-Xms1g -Xmx1g -XX:-UseG1GC -XX:-AlwaysPreTouch " + strings.Join(quickJVM, " "),
	}
	p.argv = append([]string{filepath.Join(in.elasticsearchHome(), "bin", "elasticsearch")}, flags...)
	return node, p.Start(ctx)
}

const elasticsearchSettings = `xpack.security.enabled: true
xpack.security.http.ssl: {enabled: true, certificate: node.crt, key: node.key}
# Tests delete their indexes by pattern.
action.destructive_requires_name: false
`

// The privileges of writer and manager are those that the manual lists.
const elasticsearchRoles = `reader: {indices: [{names: ["*"], privileges: [read, view_index_metadata]}]}
writer: {indices: [{names: ["*"], privileges: [read, view_index_metadata, create_index, write]}]}
manager: {indices: [{names: ["*"], privileges: [read, view_index_metadata, create_index, write, manage]}]}
`

// secure writes the node's certificate and its users into its config folder, and makes a client for the superuser.
func (e *Elasticsearch) secure(config, url string) error {
	certificate, key, err := selfSigned("elasticsearch")
	if err != nil {
		return err
	}
	password := rand.Text()
	hash, err := passwordHash(password)
	if err != nil {
		return err
	}
	var users, members string
	for user, role := range map[string]string{superuser: "superuser", "reader": "reader", "writer": "writer", "manager": "manager"} {
		users += user + ":" + hash + "\n"
		members += role + ":" + user + "\n"
	}
	for name, content := range map[string]string{
		"elasticsearch.yml": elasticsearchSettings, "node.crt": certificate, "node.key": key,
		"users": users, "users_roles": members, "roles.yml": elasticsearchRoles,
	} {
		if err := writeFile(filepath.Join(config, name), content); err != nil {
			return err
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certificate))
	wire := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)}}
	e.OpenSearch, e.Certificate = &OpenSearch{API{URL: url, Transport: loggedIn{wire, password}}}, certificate
	e.Login = Properties{
		"connection.url": url, "connection.username": superuser, "connection.password": password,
		"elastic.security.protocol": "SSL", "elastic.https.ssl.truststore.certificates": certificate,
	}
	return nil
}

// passwordHash is in a format of Elasticsearch's file of users.
func passwordHash(password string) (string, error) {
	const rounds = 1000
	salt := []byte(rand.Text())
	key, err := pbkdf2.Key(sha512.New, password, salt, rounds, 32)
	return fmt.Sprintf("{PBKDF2}%d$%s$%s", rounds, base64.StdEncoding.EncodeToString(salt), base64.StdEncoding.EncodeToString(key)), err
}

// loggedIn makes each request the superuser's.
type loggedIn struct {
	next     http.RoundTripper
	password string
}

func (l loggedIn) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(superuser, l.password)
	return l.next.RoundTrip(request)
}
