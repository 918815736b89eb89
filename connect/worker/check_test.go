package worker

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/check"
	"github.com/lockstep/lockstep/plugins/provider"
)

// fussySink has a key file, and two settings that stand in the way of exactly once.
type fussySink struct {
	memorySink
	versioned bool
	method    string
}

func (s *fussySink) Define(def *connect.ConfigDef) {
	s.memorySink.Define(def)
	def.Bool(&s.versioned, "versioned", "A switch.").Default("true")
	connect.Enum(def, &s.method, "method", "A choice.", "merge", "patch", "put").Default("put")
	def.Unsupported(connect.ConfigString, "kerberos", "it is absent.")
	var key connect.File
	def.File(&key, "key.file", "A file that validation reads.").Check(func() error {
		if key.Name() == "" {
			return nil
		}
		file, err := key.Open(os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

func (s *fussySink) Strategy(want connect.Guarantee) (connect.Strategy, error) {
	switch loose := (connect.Strategy{Name: "loose", Guarantee: connect.AtLeastOnce}); {
	case s.versioned && s.method == "put":
		return scripted, nil
	case want == connect.AtLeastOnce:
		return loose, nil
	case s.method != "put":
		return loose, fmt.Errorf("method=%s repeats", s.method)
	default:
		return loose, fmt.Errorf("versioned is %v", s.versioned)
	}
}

func (*fussySink) CheckTopics(topics []string) error {
	if i := slices.IndexFunc(topics, func(topic string) bool { return strings.Contains(topic, ".") }); i >= 0 {
		return fmt.Errorf("%s has a dot", topics[i])
	}
	return nil
}

var fussyProps = props{"connector.class": "Fussy", "topics": "in"}

func runCheck(t *testing.T, environ []string, args ...string) (string, error) {
	p, _ := newProcess(t, append(provider.Plugins(), connect.SinkPlugin{Class: "test.Fussy", New: func() connect.SinkConnector { return new(fussySink) }})...)
	p.environ = environ
	var out strings.Builder
	line := checkLine(p)
	line.SetArgs(args)
	line.SetOut(&out)
	line.SilenceErrors, line.SilenceUsage = true, true
	err := line.ExecuteContext(t.Context())
	return out.String(), err
}

func saved(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// verdictOn checks one config, on a worker with these lines in its config if there are any.
func verdictOn(t *testing.T, config props, worker ...string) check.Verdict {
	t.Helper()
	args := []string{"--json", saved(t, "c.json", jsonOf(config))}
	if len(worker) > 0 {
		lines := append([]string{"group.id=g", "key.converter=StringConverter", "value.converter=StringConverter"}, worker...)
		args = append(args, "--config", saved(t, "worker.properties", strings.Join(lines, "\n")))
	}
	out, err := runCheck(t, nil, args...)
	var result check.Result
	must(t, json.Unmarshal([]byte(out), &result))
	if v := result.Connectors[0]; v.Runs != (err == nil) || (len(worker) == 0) != (len(result.Assumed) > 0) {
		t.Errorf("the command ended with %v after %s", err, out)
	}
	return result.Connectors[0]
}

func keysOf(findings []check.Finding) (keys []string) {
	for _, f := range findings {
		keys = append(keys, f.Key)
	}
	return keys
}

func TestCheckFindsATopicThatHasNoPlace(t *testing.T) {
	t.Parallel()
	routed := func(replacement string) props {
		return props{"transforms": "t", "transforms.t.type": "RegexRouter", "transforms.t.regex": ".+", "transforms.t.replacement": replacement}
	}
	for _, c := range []struct {
		config props
		want   string
	}{
		{nil, "[{topics a.b has a dot}] []"},
		{props{"key.file": "/absent"}, "[{topics a.b has a dot}] [key.file]"},
		{props{"method": "${f:method}"}, "[] [method topics]"},
		{routed("ab"), "[] []"},
		{routed("x.$0"), "[{topics x.a.b has a dot}] []"},
		{props{"transforms": "t", "transforms.t.type": "${f:class}"}, "[] [transforms.t.type]"},
		{props{"transforms": "t", "transforms.t.type": "io.confluent.connect.transforms.ExtractTopic$Key"}, "[] []"},
		{props{
			"transforms": "t", "transforms.t.type": "Filter", "transforms.t.predicate": "p",
			"predicates": "p", "predicates.p.type": "TopicNameMatches", "predicates.p.pattern": "a.b",
		}, "[] []"},
	} {
		config := props{"connector.class": "Fussy", "topics": "in,a.b"}
		maps.Copy(config, c.config)
		if v := verdictOn(t, config); fmt.Sprint(v.Errors, keysOf(v.Unchecked)) != c.want {
			t.Errorf("%v: got %v and %v, want %s", c.config, v.Errors, v.Unchecked, c.want)
		}
	}
}

func TestCheckTellsABrokenConnectorFromWhatThisMachineLacks(t *testing.T) {
	t.Parallel()
	const fileProvider = "config.providers=f\nconfig.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider"
	secrets := saved(t, "secrets.properties", "tasks="+secretMark)
	for _, c := range []struct {
		config props
		worker []string
		// want has the keys with errors, those unchecked, those without effect, and whether the guarantee is known.
		want string
	}{
		{props{"type.name": "x", "tpoics": "x"}, nil, "[] [] [type.name tpoics] true"},
		{props{"tasks.max": "0", "kerberos": "${f:/p:k}"}, nil, "[tasks.max kerberos] [kerberos] [] false"},
		{props{"transforms": "t", "transforms.t.type": "com.example.Own"}, nil, "[transforms.t.type] [] [] false"},
		{props{"tasks.max": "${env:N}", "password": "${vault:p:k}", "key.file": "/absent/key"}, nil, "[] [key.file password tasks.max] [] true"},
		{props{"key.file": "/absent/key", "method": "post"}, nil, "[method] [key.file] [] false"},
		{props{"password": "[hidden]"}, nil, "[] [password] [] true"},
		{props{"value.converter": "${env:C}", "value.converter.schemas.enable": "false"}, nil, "[] [value.converter] [] true"},
		{props{"method": "${env:M}", "delivery.guarantee": "exactly_once"}, nil, "[] [delivery.guarantee method] [] false"},

		{props{"key.file": "/absent/key"}, []string{"file.allowed.paths=/absent"}, "[] [key.file] [] true"},
		{props{"key.file": "/absent/key"}, []string{"file.allowed.paths=/elsewhere"}, "[key.file] [] [] false"},
		{props{"tasks.max": "${f:/absent:k}"}, []string{fileProvider}, "[] [tasks.max] [] true"},
		{props{"tasks.max": "${f:/absent:k}"}, []string{fileProvider, "config.providers.f.param.allowed.paths=/absent"}, "[] [tasks.max] [] true"},
		{props{"tasks.max": "${f:" + secrets + ":tasks}"}, []string{fileProvider}, "[tasks.max] [] [] false"},
		{props{"password": "${g:k}"}, []string{fileProvider}, "[password] [password] [] false"},
		{props{"password": "${f:k}"}, []string{"config.providers=f", "config.providers.f.class=com.example.Vault"}, "[password] [password] [] false"},
		{nil, []string{"value.converter=com.example.Own"}, "[value.converter] [] [] false"},
		{props{"value.converter": "JsonConverter"}, []string{"value.converter=com.example.Own"}, "[] [] [] true"},
		{nil, []string{"consumer.security.protocol=SSL", "consumer.ssl.truststore.location=/absent"}, "[] [consumer.override.ssl.truststore.location] [] true"},
		{props{"consumer.override.group.id": "x"}, []string{"connector.client.config.override.policy=None"}, "[consumer.override.group.id] [] [] false"},
	} {
		v := verdictOn(t, with(fussyProps, c.config), c.worker...)
		got := fmt.Sprint(keysOf(v.Errors), keysOf(v.Unchecked), keysOf(v.NoEffect), v.Delivery != nil)
		if got != c.want || strings.Contains(fmt.Sprint(v), secretMark) {
			t.Errorf("%v on %q:\n got %s\nwant %s\n%+v", c.config, c.worker, got, c.want, v)
		}
	}
}

func TestCheckNamesTheSettingsThatRaiseTheGuarantee(t *testing.T) {
	t.Parallel()
	loose := with(fussyProps, props{"method": "patch", "versioned": "false", "key.file": "/absent"})
	raise := verdictOn(t, loose).Raise
	must(t, equal(raise.Set, props{"delivery.guarantee": "exactly_once", "method": "put", "versioned": "true"}))
	must(t, equal(raise.Obstacles, []string{"method=patch repeats", "versioned is false"}))
	if raised := verdictOn(t, with(loose, raise.Set)); raised.Delivery.Guarantee != connect.ExactlyOnce || raised.Raise != nil {
		t.Errorf("with those settings: %+v", raised)
	}

	hopeless := verdictOn(t, props{"connector.class": "FileStreamSink", "topics": "in"}).Raise
	if contains(t, fmt.Sprint(hopeless.Obstacles), "repeats lines"); hopeless.Set != nil {
		t.Errorf("the file sink is told to set %v", hopeless.Set)
	}

	source := props{"connector.class": "FileStreamSource", "topic": "out", "file": "/data/in"}
	const allowed, enabled = "file.allowed.paths=/data", "exactly.once.source.support=enabled"
	must(t, equal(verdictOn(t, source).Raise.SetOnWorkers, props{"exactly.once.source.support": "enabled"}))
	must(t, equal(verdictOn(t, source, allowed, enabled).Delivery.Guarantee, connect.ExactlyOnce))
	contains(t, fmt.Sprint(verdictOn(t, source, allowed, "group.id=").Raise.Obstacles), "distributed workers")
	required := with(source, props{"exactly.once.support": "required"})
	contains(t, fmt.Sprint(verdictOn(t, required).Notes), enabled)
	must(t, equal(keysOf(verdictOn(t, required, allowed).Errors), []string{"exactly.once.support"}))
}

func TestCheckReadsFilesAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	out, err := runCheck(t, nil,
		saved(t, "a.properties", "\ufeff# Windows\r\nname = a \r\nconnector.class: Fussy\r\ntopics=x,\\\r\n  y\r\n"),
		saved(t, "b.txt", `{"name":"b","config":{"connector.class":"Fussy","topics":"x","tasks.max":2,"\u001b[2J":true}}`),
		saved(t, "c.json", jsonOf(fussyProps)),
		saved(t, "d.json", `{"name":"d","config":{"name":"e","connector.class":"Fussy","topics":"x"}}`),
		saved(t, "comma.json", `{"password":"`+secretMark+`",}`),
		"absent.json")
	must(t, equal(fmt.Sprint(err), "3 of 6 connectors would not run"))
	contains(t, out, "a: runs unchanged", "b: runs unchanged", `no effect  \x1b[2J: `, "c: runs unchanged", "gives no name", "d: WOULD NOT RUN",
		"comma.json: The file is not valid JSON", "absent.json: no such file", "Without --config, this assumes", "3 of 6 connectors would run unchanged.")
	if strings.Contains(out, secretMark) {
		t.Errorf("a password is in %s", out)
	}

	_, err = runCheck(t, nil, "--config", saved(t, "swapped.properties", "connector.class=Fussy"), "c.json")
	contains(t, fmt.Sprint(err), "not a worker's properties file")
}

func TestCheckOnlyReadsFromACluster(t *testing.T) {
	t.Parallel()
	const password = secretMark + "/?#"
	replies := props{
		"/connectors": `{"a":{"info":{"config":{"name":"a","connector.class":"com.example.Own","connection.password":"` + secretMark + `"}}},` +
			`"z/é":{"info":{"config":{"name":"z/é","connector.class":"Fussy","topics":"x","method":null,"password":"` + secretMark + `"}}}}`,
		"/another/api/connectors": `<html>`,
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, given, _ := r.BasicAuth(); {
		case r.Method != http.MethodGet:
			t.Errorf("the cluster got a %s", r.Method)
		case user != "ops" || given != password:
			http.Error(w, "wrong password "+given, http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(w, r, "/connectors", http.StatusFound)
		case replies[r.URL.Path] == "":
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, replies[r.URL.Path])
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := "--ca-file=" + saved(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	withLogin := func(login string) string { return strings.Replace(server.URL, "://", "://"+login+"@", 1) }

	const verdicts = "1 of 2 connectors would run unchanged"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{ca, "--user=ops", server.URL + "/"}, "z/é: runs unchanged"},
		{[]string{ca, "--user=ops", server.URL + "/connectors"}, "a: WOULD NOT RUN"},
		{[]string{ca, "--user=ops", server.URL + "/absent"}, "status 404"},
		{[]string{ca, "--user=ops", "--password-file", saved(t, "password", password+"\r\n"), server.URL}, verdicts},
		{[]string{ca, withLogin("ops:" + secretMark + "%2F%3F%23")}, verdicts},
		{[]string{ca, withLogin("ops:" + secretMark)}, "status 401 Unauthorized; see --user"},
		{[]string{withLogin("ops:" + secretMark)}, "see --ca-file"},
		{[]string{ca, withLogin("ops:" + password)}, "must have the form"},
		{[]string{ca, withLogin("127.0.0.1:1/" + secretMark)}, "must have the form"},
		{[]string{"ops:" + secretMark + "@127.0.0.1:1"}, "neither a file nor a URL"},
		{[]string{"--user=ops:" + secretMark, server.URL}, "only the name"},
		{[]string{"--user=ops", "--password-file", secretMark, server.URL}, "--password-file: no such file"},
		{[]string{ca, "--user=ops", server.URL + "/moved"}, "status 302"},
		{[]string{ca, "--user=ops", server.URL + "/another/api"}, "not that of Kafka Connect"},
	} {
		out, err := runCheck(t, []string{passwordVariable + "=" + password}, c.args...)
		if all := fmt.Sprint(out, err); err == nil || !strings.Contains(all, c.want) || strings.Contains(all, secretMark) {
			t.Errorf("%q: want a failure with %q and without the password, got %s", c.args, c.want, all)
		}
	}
}
