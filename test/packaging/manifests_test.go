//go:build e2e

package packaging

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep/lockstep/internal/testbed"
)

func manifests(t *testing.T) string { return filepath.Join(checkout(t), "deploy", "kubernetes") }

// helmsOwn matches the lines that mean nothing without Helm. Kustomize restarts pods by the name of their ConfigMap.
var helmsOwn = regexp.MustCompile(`(?m)^(# Source: | *checksum/settings: ).*\n`)

// kustomizedSettings mounts the ConfigMap that Kustomize makes of worker.properties.
var kustomizedSettings = strings.NewReplacer("secret: {secretName: lockstep-settings}", "configMap: {name: lockstep}")

func TestManifestsAreTheCharts(t *testing.T) {
	t.Parallel()
	rendered, err := bed.RenderChart(t.Context(), "", "lockstep", chart(t), "--values", filepath.Join(manifests(t), "values.yaml"))
	must(t, err)
	files := map[string]string{
		"workers.yaml":      "# Written by `make manifests`, from the chart and values.yaml.\n",
		"worker.properties": "# Written by `make manifests`, from the chart and values.yaml. Change your copy as you need.\n",
	}
	for document := range strings.SplitSeq(kustomizedSettings.Replace(helmsOwn.ReplaceAllString(string(rendered), "")), "---\n") {
		var parsed struct{ Data map[string]string }
		must(t, yaml.Unmarshal([]byte(document), &parsed))
		if settings, found := parsed.Data["worker.properties"]; found {
			text, err := base64.StdEncoding.DecodeString(settings)
			must(t, err)
			files["worker.properties"] += string(text)
		} else if document != "" {
			files["workers.yaml"] += "---\n" + strings.TrimSpace(document) + "\n"
		}
	}
	for name, fresh := range files {
		if path := filepath.Join(manifests(t), name); os.Getenv("LOCKSTEP_WRITE_DOCS") == "1" {
			must(t, os.WriteFile(path, []byte(fresh), 0o644))
		} else if readText(t, path) != fresh {
			t.Errorf("%s is stale: run `make manifests`", path)
		}
	}
}

// It follows the manual, and also changes the ports, and asks for one replica of each topic.
func TestManifestsApplyAndTheirPodsDeliver(t *testing.T) {
	testbed.NeedFull(t, "runs a second set of pods, beside the chart's")
	t.Parallel()
	workerImage(t).container(t, nil, nil)
	kafka, n := broker(t), newNamespace(t)
	topic, port, metricsPort, folder := kafka.newTopic(t), freePort(t), freePort(t), t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS(manifests(t))))
	edit := func(name string, changes map[string]string) {
		text := readText(t, filepath.Join(folder, name))
		var pairs []string
		for old, local := range changes {
			if !strings.Contains(text, old) {
				t.Fatalf("%s lacks %q", name, old)
			}
			pairs = append(pairs, old, local)
		}
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(strings.NewReplacer(pairs...).Replace(text)), 0o600))
	}
	edit("workers.yaml", map[string]string{"8083": port, "9404": metricsPort})
	edit("worker.properties", map[string]string{
		"=kafka:9093\n":              "=" + kafka.secured + "\n",
		"=http://:8083\n":            "=http://${env:POD_IP}:" + port + "\n",
		"=http://:9404\n":            "=http://${env:POD_IP}:" + metricsPort + "\n",
		"=/etc/secrets/connectors\n": "=/etc/secrets/connectors,/tmp\n",
		"=lockstep-":                 "=kustomized-",
		"group.id=lockstep\n": "group.id=kustomized\nheartbeat.interval.ms=200\noffset.storage.partitions=2\n" +
			"config.storage.replication.factor=1\noffset.storage.replication.factor=1\nstatus.storage.replication.factor=1\n",
	})
	login := fmt.Sprintf("org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;", kafkaUser, kafkaPassword)
	n.create(
		secret("lockstep-kafka", map[string]string{"ca.crt": readText(t, tlsPath(t, "ca.pem")), "sasl.jaas.config": login}),
		secret("lockstep-connectors", map[string]string{"in.txt": lines}))
	n.kubectl("", "apply", "--kustomize", folder)
	pods := []*pod{n.startWorker(), n.startWorker()}

	// A source and a sink, so that the producer and the consumer log in too.
	for i, config := range []testbed.Properties{
		{"connector.class": "FileStreamSourceConnector", "topic": topic, "file": "/etc/secrets/connectors/in.txt", "delivery.guarantee": "exactly_once"},
		{"connector.class": "FileStreamSinkConnector", "topics": topic, "file": "/tmp/out.txt"},
	} {
		// One pod has to reach the other, the leader, at its advertised address.
		must(t, pods[i].worker.CreateConnector(t.Context(), testbed.Connector{Name: config["connector.class"], Config: config}))
	}
	awaitLines(t, pods[1].worker, "FileStreamSinkConnector", pods[0].root+"/tmp/out.txt", pods[1].root+"/tmp/out.txt")
	for _, p := range pods {
		p.mustServe(t, p.Metadata.Annotations["prometheus.io/port"], p.Metadata.Annotations["prometheus.io/path"])
		if strings.Contains(run(t, p.root, "find", "."), "serviceaccount") {
			t.Error("the pod has a service account's token")
		}
		mustStopCleanly(t, p.worker)
	}
}
