package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/provider"
)

// loginLog has the passwords with which each connector's tasks were opened, in order.
type loginLog struct {
	mu sync.Mutex
	of map[string][]string
}

// checkedSink cannot open with the password "wrong", and cannot be configured with "invalid".
type checkedSink struct {
	*memorySink
	name     string
	password connect.Secret
	logins   *loginLog
}

func (s *checkedSink) Define(def *connect.ConfigDef) {
	def.String(&s.name, "name", "The connector's.")
	def.Password(&s.password, "password", "A secret.").Check(func() error {
		if s.password.Reveal() == "invalid" {
			return errors.New("it is too short")
		}
		return nil
	})
}

func (s *checkedSink) Open(ctx context.Context, env connect.SinkEnv) (connect.SinkTask, error) {
	s.logins.mu.Lock()
	defer s.logins.mu.Unlock()
	s.logins.of[s.name] = append(s.logins.of[s.name], s.password.Reveal())
	if s.password.Reveal() == "wrong" {
		return nil, connect.Lasting(errors.New("access is denied"))
	}
	return s.memorySink.Open(ctx, env)
}

func (l *loginLog) plugin(sink *memorySink) connect.Plugin {
	l.of = make(map[string][]string)
	return connect.SinkPlugin{
		Class: "test.MemorySinkConnector", TaskClass: "test.MemorySinkTask", Strategies: []connect.Strategy{scripted},
		New: func() connect.SinkConnector { return &checkedSink{memorySink: sink, logins: l} },
	}
}

func (l *loginLog) await(t *testing.T, connector string, want ...string) {
	t.Helper()
	eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		return equal(l.of[connector], want)
	})
}

type providerFunc func() (string, time.Time, error)

func (providerFunc) Define(*connect.ConfigDef) {}

func (providerFunc) Get(context.Context, string, []string) (map[string]string, error) {
	return nil, errors.New("GetUntil should have been called")
}

func (f providerFunc) GetUntil(context.Context, string, []string) (map[string]string, time.Time, error) {
	value, expiry, err := f()
	return props{"password": value}, expiry, err
}

func (f providerFunc) startWorker(b *broker, interval string, sink connect.Plugin) *testWorker {
	w := b.startWorker(props{"config.providers": "p", "config.providers.p.class": "test.Provider", "config.reload.interval.ms": interval},
		sink, connect.ProviderPlugin{Class: "test.Provider", New: func() connect.ConfigProvider { return f }})
	w.create("c", with(sinkProps("in"), props{"password": "${p:password}"}))
	return w
}

func TestTasksPickUpAChangedFile(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 2)
	path, logins := filepath.Join(t.TempDir(), "secrets.properties"), new(loginLog)
	write := func(text string) {
		must(t, os.WriteFile(path+".new", []byte(text), 0o600))
		must(t, os.Rename(path+".new", path))
	}
	plugins := append(provider.Plugins(), logins.plugin(&memorySink{}))
	w := b.startWorker(props{
		"config.providers": "file", "config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider",
		"config.reload.interval.ms": "10", "task.restart.enable": "false",
	}, plugins...)
	write("password=first-s3cr3t")
	config := with(sinkProps("in"), props{"password": "${file:" + path + ":password}"})
	w.create("c", config)
	w.create("fixed", with(config, props{"config.action.reload": "none"}))
	contains(t, w.expect(400, "PUT", "/connectors/c/config", jsonOf(with(config, props{"config.action.reload": "never"}))).body, "config.action.reload")
	logins.await(t, "c", "first-s3cr3t")
	logins.await(t, "fixed", "first-s3cr3t")

	// Neither a lost key, a lost file nor another key's change restarts anything.
	awaitLog := func(text string) {
		eventually(t, func() error { return equal(strings.Contains(w.log.String(), text), true) })
	}
	write("")
	awaitLog("no longer has the key password")
	must(t, os.Remove(path))
	awaitLog("no such file")
	write("password=first-s3cr3t\nother=1")

	write("password=wrong")
	contains(t, w.awaitFailure("c"), "access is denied")
	write("password=invalid")
	w.awaitStates("c", "FAILED", "FAILED")
	write("password=second-s3cr3t")
	w.awaitStates("c", "RUNNING", "RUNNING")
	logins.await(t, "c", "first-s3cr3t", "wrong", "second-s3cr3t")
	logins.await(t, "fixed", "first-s3cr3t")
	must(t, equal(strings.Contains(w.log.String(), "s3cr3t"), false))
}

func TestAValueIsReplacedWhenItExpires(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	var password atomic.Value
	password.Store("first")
	sink, logins := &memorySink{}, new(loginLog)
	providerFunc(func() (string, time.Time, error) {
		return password.Load().(string), time.Now(), nil
	}).startWorker(b, "86400000", logins.plugin(sink))
	b.produce(values("in", 0, "a")...)
	sink.await(t, "a")

	password.Store("second")
	logins.await(t, "c", "first", "second")
	b.produce(values("in", 0, "b")...)
	sink.await(t, "a", "b")
}

func TestAValueThatHasNotSettledRestartsNothing(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	var writing atomic.Bool
	var reads atomic.Int64
	logins := new(loginLog)
	w := providerFunc(func() (string, time.Time, error) {
		if !writing.Load() {
			return "first", time.Time{}, nil
		}
		switch read := reads.Add(1); {
		case read == 10:
			panic("a provider's fault")
		case read < 20:
			return "half-written " + strconv.FormatInt(read, 10), time.Time{}, nil
		}
		return "second", time.Time{}, nil
	}).startWorker(b, "10", logins.plugin(&memorySink{}))
	logins.await(t, "c", "first")
	writing.Store(true)
	logins.await(t, "c", "first", "second")
	must(t, equal(strings.Count(w.log.String(), `has a new value" connector=c task=0`), 1))
	contains(t, w.log.String(), "another value each time")
}

func TestAValueThatIsNewAtEachReadIsReplacedWhenItExpires(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	var reads atomic.Int64
	logins := new(loginLog)
	providerFunc(func() (string, time.Time, error) {
		return "user" + strconv.FormatInt(reads.Add(1), 10), time.Now().Add(2 * time.Second), nil
	}).startWorker(b, "10", logins.plugin(&memorySink{}))
	eventually(t, func() error {
		logins.mu.Lock()
		defer logins.mu.Unlock()
		return equal(len(logins.of["c"]) > 1, true)
	})
}
