//go:build e2e

package javahost

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// One worker serves all of these, since a JVM is dear.
func TestJavaPlugins(t *testing.T) {
	s := newSite(t, props{
		"config.providers": "vault", "config.providers.vault.class": "example.Vault", "config.providers.vault.param.stem": "sesame-",
		"config.reload.interval.ms": "1000",
	})
	s.start(t)
	testbed.Together(t, map[string]func(*testing.T){
		"are listed and validated":                   s.listing,
		"a source goes through its lifecycle":        s.sourceLifecycle,
		"a sink of an old version has dead letters":  s.sinkLifecycle,
		"serve a native source and sink":             s.aroundNativeConnectors,
		"an error is no record's fault":              s.errorOfAPlugin,
		"a provider is asked when its value expires": s.providersLifetime,
	})
	t.Run("the host is killed", s.killHost)
	t.Run("a frozen host dies with its worker", func(t *testing.T) {
		host := signalHost(t, s.Worker, syscall.SIGSTOP)
		s.Kill()
		awaitGone(t, host)
	})
}

func (s *site) listing(t *testing.T) {
	contains(t, s.ask(t, http.MethodGet, "/connector-plugins?connectorsOnly=false", nil),
		`{"class":"example.Lines","type":"sink","version":"1.0"},{"class":"example.Lines","type":"sink","version":"2.0"}`,
		`{"class":"example.Shout","type":"transformation"`, "MirrorSourceConnector", "FileStreamSinkConnector")
	contains(t, s.ask(t, http.MethodGet, "/connector-plugins/Numbers/config", nil), `"name":"door.code","type":"PASSWORD"`)

	contains(t, s.refusal(t, props{"connector.class": "Numbers"}), "400", `Missing required configuration \"folder\"`)
	sink := javaSink("any", s.file())
	contains(t, s.refusal(t, sink.With(props{"connector.plugin.version": "3.0"})), "400", "available versions: [1.0, 2.0]")
	contains(t, s.refusal(t, sink.With(props{"delivery.guarantee": "exactly_once"})), "400", "a Java sink has no way")
	contains(t, s.refusal(t, nativeSink("any", s.file()).With(props{"transforms": "t", "transforms.t.type": "Shout"})), "400", "Missing required configuration")
	contains(t, s.refusal(t, sink.With(props{"connector.class": "example.Stillborn"})), "400",
		"plugins/new", "no licence file", "torn/torn.jar is not a readable jar", "plugins/garbled", "Illegal configuration-file syntax")
}

func (s *site) sourceLifecycle(t *testing.T) {
	topic, folder := s.topic(t), counting(t.TempDir())
	folder.upTo(t, "a", 3)
	name := s.put(t, folder.source(topic).With(props{"door.code": "${vault:opens}"}), 1)
	path := "/connectors/" + name
	s.awaitText(t, path+"/offsets", `{"partition":{"file":"a"},"offset":{"sent":3}}`)
	s.awaitText(t, path+"/topics", topic)
	s.awaitText(t, "/lockstep"+path+"/delivery", `"guarantee":"at_least_once"`, `"records_written":3`)
	contains(t, s.ask(t, http.MethodGet, path+"/tasks", nil), `"task.class":"example.Numbers$Task"`, `"door.code":"${vault:opens}"`)

	s.ask(t, http.MethodPut, "/admin/loggers/example", props{"level": "DEBUG"})
	awaitFile(t, s.LogPath(), "looking for files")
	s.ask(t, http.MethodPut, "/admin/loggers/example", props{"level": "INFO"})

	s.ask(t, http.MethodPut, path+"/stop", nil)
	s.await(t, name, "STOPPED", 0)
	contains(t, s.ask(t, http.MethodPatch, path+"/offsets", json.RawMessage(`{"offsets":[{"partition":{"file":"a"},"offset":{"sent":2}}]}`)), "framework-managed")
	s.ask(t, http.MethodPut, path+"/resume", nil)
	if got := s.consume(t, topic, atLeast(4)); !slices.Equal(got, []string{"a1", "a2", "a3", "a3"}) {
		t.Errorf("the topic has %q", got)
	}

	// The connector asks for another task by itself.
	must(t, writeFiles(string(folder), map[string]string{"b": "fail"}))
	s.awaitText(t, path+"/tasks/1/status", `"FAILED"`, `ConnectException: the door refused ${vault:opens}\n\tat example.Numbers$Task.poll`, `"version":"2.0"`)
	folder.upTo(t, "b", 1)
	s.consume(t, topic, func(values []string) bool { return slices.Contains(values, "b1") })

	// Only Java's declaration says that this key is a password.
	s.ask(t, http.MethodPatch, path+"/config", props{"door.code": "plain-as-day\nand-as-night"})
	contains(t, s.ask(t, http.MethodGet, path, nil), `"door.code":"[hidden]"`)
	log := awaitFile(t, s.LogPath(), "logging ${vault:opens}", "printing ${vault:opens}", "logging [hidden]", "printing [hidden]")
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", hostOf(t, s.Worker, 0)))
	must(t, err)
	for _, secret := range []string{"sesame-opens", "plain-as-day", "and-as-night"} {
		if strings.Contains(log+string(line), secret) {
			t.Errorf("the log or the command line has %s", secret)
		}
	}
	s.ask(t, http.MethodDelete, path, nil)
}

func (s *site) sinkLifecycle(t *testing.T) {
	topic, letters, file := s.topic(t, "one", "throw", "two"), s.topic(t), s.file()
	name := s.put(t, javaSink(topic, file).With(shout).With(deadLettersTo(letters)).With(props{"connector.plugin.version": "1.0"}), 1)
	path := "/connectors/" + name
	awaitFile(t, file, "ONE!\nTWO!\n")
	s.awaitText(t, path+"/status", `"version":"1.0"`)
	s.awaitText(t, "/lockstep"+path+"/dead-letters", "throw")
	s.awaitText(t, path+"/offsets", `"kafka_offset":3`)
	s.awaitText(t, "/lockstep"+path+"/delivery", `"strategy":"java"`, `"records_dead_lettered":1`, `"records_read":3`)
	s.awaitText(t, "/metrics", fmt.Sprintf(`lockstep_sink_lag{connector=%q,partition="0",task="0",topic=%q} 0`, name, topic))

	s.ask(t, http.MethodPut, path+"/pause", nil)
	s.await(t, name, "PAUSED", 1)
	s.ask(t, http.MethodPost, path+"/tasks/0/restart", nil)
	awaitFile(t, file+".stops", "stopped")
	s.produce(t, topic, "three")
	s.ask(t, http.MethodPut, path+"/resume", nil)
	awaitFile(t, file, "THREE!")

	s.ask(t, http.MethodPut, path+"/stop", nil)
	s.await(t, name, "STOPPED", 0)
	s.ask(t, http.MethodDelete, path+"/offsets", nil)
	s.ask(t, http.MethodPut, path+"/resume", nil)
	awaitFile(t, file, "THREE!\nONE!\nTWO!\nTHREE!\n")
	s.ask(t, http.MethodDelete, path, nil)
}

func (s *site) aroundNativeConnectors(t *testing.T) {
	// More than go to the host at once.
	lines := append(numbered("n", 2500), "drop", "quiet", "throw", "last")
	topic, letters, in, out := s.topic(t, "without the header"), s.topic(t), s.file(), s.file()
	must(t, os.WriteFile(in, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	backwards := props{"value.converter": "example.Backwards"}
	source := s.put(t, backwards.With(props{"connector.class": "FileStreamSource", "file": in, "topic": topic}), 1)
	if got := s.consume(t, topic, atLeast(len(lines)+1)); got[len(lines)] != "tsal" {
		t.Errorf("the last record is %q", got[len(lines)])
	}

	config := nativeSink(topic, out).With(backwards).With(shout).With(deadLettersTo(letters)).With(props{
		"predicates": "quiet", "predicates.quiet.type": "example.IsQuiet", "transforms.shout.predicate": "quiet", "transforms.shout.negate": "true",
	})
	sink := s.put(t, config, 1)
	if got, want := awaitFile(t, out, "LAST!\n"), strings.Join(numbered("N", 2500), "!\n")+"!\nquiet\nLAST!\n"; got != want {
		t.Errorf("the file has %d bytes, not %d, and ends in %q", len(got), len(want), got[max(len(got)-50, 0):])
	}
	if got := s.consume(t, letters, atLeast(2)); !slices.Equal(slices.Sorted(slices.Values(got)), []string{"without the header", "worht"}) {
		t.Errorf("the dead letters are %q", got)
	}
	contains(t, s.ask(t, http.MethodPost, "/lockstep/preview", map[string]any{"config": config, "limit": 1}), "LAST!")
	s.ask(t, http.MethodDelete, "/connectors/"+source, nil)
	s.ask(t, http.MethodDelete, "/connectors/"+sink, nil)
}

func (s *site) errorOfAPlugin(t *testing.T) {
	for record, trace := range map[string]string{"unlinked": "NoClassDefFoundError: example/Missing", "starved": "OutOfMemoryError: Direct buffer memory"} {
		topic, letters := s.topic(t), s.topic(t)
		name := s.put(t, nativeSink(topic, s.file()).With(shout).With(deadLettersTo(letters)), 1)
		s.produce(t, topic, record)
		s.awaitText(t, "/connectors/"+name+"/status", `"FAILED"`, trace)
		s.expectNone(t, name, "records_dead_lettered")
		s.ask(t, http.MethodDelete, "/connectors/"+name, nil)
	}
}

// Each call to this provider makes a new secret, as one for a database's logins does.
func (s *site) providersLifetime(t *testing.T) {
	topic := s.topic(t)
	using := func(path string) string {
		return s.put(t, nativeSink(topic, s.file()).With(shout).With(props{"transforms.shout.suffix": "${vault:" + path + ":code}"}), 1)
	}
	lasting, leased := using("lasting"), using("leased")
	const restarting = `"restarting, since a config provider has a new value" connector=`
	log := awaitFile(t, s.LogPath(), restarting+leased)
	if strings.Contains(log, restarting+lasting) || strings.Contains(log, "another value each time") {
		t.Error("the provider was asked for a value that had not expired")
	}
	s.ask(t, http.MethodDelete, "/connectors/"+lasting, nil)
	s.ask(t, http.MethodDelete, "/connectors/"+leased, nil)
}

func (s *site) expectNone(t *testing.T, connector, counter string) {
	t.Helper()
	count, err := s.Counter(t.Context(), connector, counter)
	if must(t, err); count != 0 {
		t.Errorf("%s is %d", counter, count)
	}
}

func (s *site) killHost(t *testing.T) {
	topic, hosted, native := s.topic(t, "before"), s.file(), s.file()
	s.put(t, javaSink(topic, hosted), 1)
	name := s.put(t, nativeSink(topic, native).With(shout).With(deadLettersTo(s.topic(t))), 1)
	awaitFile(t, hosted, "before")
	awaitFile(t, native, "BEFORE!")

	// Frozen first, so that the record is on its way to the host when that dies.
	signalHost(t, s.Worker, syscall.SIGSTOP)
	s.produce(t, topic, "after")
	s.awaitText(t, "/metrics", fmt.Sprintf(`sink_record_active_count{connector=%q,task="0"} 1`, name))
	signalHost(t, s.Worker, syscall.SIGKILL)
	s.produce(t, topic, "last")
	if got := awaitFile(t, native, "LAST!\n"); got != "BEFORE!\nAFTER!\nLAST!\n" {
		t.Errorf("the native sink wrote %q", got)
	}
	awaitFile(t, hosted, "after")
	s.expectNone(t, name, "records_bad")
	s.awaitText(t, "/metrics", fmt.Sprintf(`lockstep_task_restarts_total{connector=%q,task="0"} 0`, name))
}
