package worker

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/plugins/provider"
)

func TestStrimzisScriptStartsAWorker(t *testing.T) {
	b, home := newBroker(t), t.TempDir()
	t.Setenv("ADVERTISED_HOSTNAME", "127.0.0.1")
	must(t, os.Mkdir(filepath.Join(home, "custom-config"), 0o700))
	mount := func(name, text string) {
		must(t, os.WriteFile(filepath.Join(home, "custom-config", name), []byte(text), 0o600))
	}
	p, log := newProcess(t, append(provider.Plugins(), (&memorySink{}).plugin())...)
	run := func(ctx context.Context) error {
		return commandLine(p, []string{filepath.Join(home, "kafka_connect_run.sh")}).ExecuteContext(ctx)
	}
	contains(t, run(t.Context()).Error(), "kafka-connect.properties", "Strimzi 0.47 or later")

	var config strings.Builder
	for key, value := range with(b.workerProps(), props{
		"rest.advertised.host.name": "${strimzienv:ADVERTISED_HOSTNAME}", "config.providers": "strimzienv,strimzidir",
		"config.providers.strimzidir.class": "org.apache.kafka.common.config.provider.DirectoryConfigProvider",
		"config.providers.strimzienv.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
	}) {
		config.WriteString(key + "=" + value + "\n")
	}
	mount("kafka-connect.properties", config.String())
	mount("log4j2.properties", "rootLogger.level = DEBUG")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	ready := regexp.MustCompile(`msg=ready rest=(\S+) worker_id=127.0.0.1:`)
	eventually(t, func() error { return equal(ready.MatchString(log.String()), true) })
	w := &testWorker{t: t, url: ready.FindStringSubmatch(log.String())[1]}
	contains(t, w.expect(http.StatusOK, "GET", "/admin/loggers/root", "").body, "DEBUG")

	mount("tasks", "1")
	resource := with(sinkProps("in"), props{"db.password": "in-the-resource", "tasks.max": "${strimzidir:" + filepath.Join(home, "custom-config") + ":tasks}"})
	w.create("c", resource)
	contains(t, w.expect(http.StatusOK, "GET", "/connectors/c/config", "").body, `"db.password":"[hidden]"`)
	eventually(t, func() error { return equal(strings.Contains(log.String(), "passes over autoRestart"), true) })

	// The operator takes the mask for a change. Its PUT must succeed even while the config would not pass validation.
	mount("tasks", "none")
	put := func(status int, config props) string {
		body, err := json.Marshal(config)
		must(t, err)
		return w.expect(status, "PUT", "/connectors/c/config", string(body)).body
	}
	contains(t, put(http.StatusOK, resource), `"db.password":"[hidden]"`)
	contains(t, put(http.StatusBadRequest, with(resource, props{"db.password": "another"})), "tasks.max")
	must(t, equal(strings.Contains(log.String(), "in-the-resource"), false))
}

func TestAPodsNameEndsWithSvc(t *testing.T) {
	for full, want := range (props{"c-connect-0.c-connect.ns.svc.cluster.local.": "c-connect-0.c-connect.ns.svc", "node.": "node"}) {
		got, err := podName(t.Context(), func(context.Context, string) (string, error) { return full, nil })
		must(t, err)
		must(t, equal(got, want))
	}
}
