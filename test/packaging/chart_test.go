//go:build e2e

package packaging

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep/lockstep/internal/testbed"
)

func chart(t *testing.T) string { return filepath.Join(checkout(t), "deploy", "helm", "lockstep") }

func freePort(t *testing.T) string {
	_, port, err := net.SplitHostPort(testbed.MustFreeAddr(t))
	must(t, err)
	return port
}

// The pods share this machine's network, so each listens on its own address alone. The broker is alone too.
const chartValues = `
image: {repository: lockstep}
replicas: 2
kafka:
  bootstrapServers: %[1]s
  tls: {enabled: true, ca: {secret: authority}, client: {secret: identity}}
  sasl: {mechanism: SCRAM-SHA-512, secret: login, username: lockstep}
rest: {port: %[2]s}
metrics: {port: %[3]s, serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}
config:
  listeners: http://${env:POD_IP}:%[2]s
  metrics.listeners: http://${env:POD_IP}:%[3]s
  config.storage.replication.factor: 1
  offset.storage.replication.factor: 1
  status.storage.replication.factor: 1
  offset.storage.partitions: 2
  heartbeat.interval.ms: 200
  record.buffer.bytes: 64000000
  file.allowed.paths: /etc/secrets/connectors,/tmp
providers: {secrets: [destination], configMaps: [routes]}
connectors:
  lines in:
    config:
      connector.class: FileStreamSourceConnector
      file: /etc/secrets/connectors/in.txt
      topic: ${configmaps:routes:topic}
      delivery.guarantee: exactly_once
      batch.size: 1000000
  lines out:
    config:
      connector.class: FileStreamSinkConnector
      topics: %[4]s
      file: ${secrets:destination:file}
`

// monitoringKind stands in for a definition of the Prometheus Operator's, and takes any fields.
const monitoringKind = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// upgrade runs Helm until it waits for its job. The function that it returns waits for Helm.
func (n *namespace) upgrade(values string, flags ...string) (outcome func() error) {
	ended := make(chan error, 1)
	go func() {
		_, err := n.Helm(n.t.Context(), values, append([]string{"upgrade", "--install", "lockstep", chart(n.t), "--namespace", n.name, "--timeout=1h", "--values=-"}, flags...)...)
		ended <- err
	}()
	testbed.Polling{Patience: patience, Pace: kubectlPace}.Eventually(n.t, func(ctx context.Context) error {
		select {
		case err := <-ended:
			return testbed.Permanent(fmt.Errorf("the install ended before its job ran: %w", err))
		default:
			_, err := n.Kubectl(ctx, "", "get", "job", "lockstep-connectors", "--namespace", n.name)
			return err
		}
	})
	return func() error { return <-ended }
}

func TestChartInstallsAndItsPodsDeliver(t *testing.T) {
	t.Parallel()
	workerImage(t).container(t, nil, nil)
	kafka, n := broker(t), newNamespace(t)
	const keyStart = "-----BEGIN PRIVATE"
	_, key, _ := strings.Cut(readText(t, tlsPath(t, "key.pem")), keyStart)
	topic := kafka.newTopic(t)
	const withheld = "/tmp/withheld-value"
	n.create(
		secret("authority", map[string]string{"ca.crt": readText(t, tlsPath(t, "ca.pem"))}),
		secret("identity", map[string]string{"tls.crt": readText(t, tlsPath(t, "node.pem")), "tls.key": keyStart + key}),
		secret("login", map[string]string{"password": kafkaPassword}),
		secret("lockstep-connectors", map[string]string{"in.txt": lines}),
		secret("destination", map[string]string{"file": "/tmp/named-by-a-secret.txt"}),
		secret("unlisted", map[string]string{"file": withheld}),
		configMap("routes", "topic", topic))
	kinds := fmt.Sprintf(monitoringKind, "ServiceMonitor", "servicemonitors") + fmt.Sprintf(monitoringKind, "PrometheusRule", "prometheusrules")
	n.kubectl(kinds, "apply", "--filename=-")
	n.kubectl(kinds, "wait", "--filename=-", "--for=condition=Established", "--timeout=1h")

	values := fmt.Sprintf(chartValues, kafka.mutual, freePort(t), freePort(t), topic)
	installed := n.upgrade(values)
	// The job reaches the second pod, which has to reach the leader at its advertised address.
	first, second := n.startWorker(), n.startWorker()
	job, log := n.runJob("lockstep-connectors")
	if err := installed(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	awaitLines(t, second.worker, "lines out", first.root+"/tmp/named-by-a-secret.txt", second.root+"/tmp/named-by-a-secret.txt")
	checkMonitoring(n, first)
	checkSelectors(n, first, job)

	// The role does not cover this Secret.
	upgraded := n.upgrade(values, "--set-literal", "connectors.lines out.config.file=${secrets:unlisted:file}")
	_, log = n.runJob("lockstep-connectors")
	if err := upgraded(); err == nil || !strings.Contains(log, `"unlisted" is forbidden`) || !strings.Contains(log, n.name+":lockstep") || strings.Contains(log, withheld) {
		t.Errorf("the upgrade ended with %v, and its job said:\n%s", err, log)
	}
	var config testbed.Properties
	must(t, first.worker.Do(t.Context(), http.MethodGet, "/connectors/lines%20out/config", nil, &config))
	if config["file"] != "${secrets:destination:file}" {
		t.Errorf("after a refused upgrade the config is %q", config)
	}
	mustStopCleanly(t, first.worker)
	mustStopCleanly(t, second.worker)
}

type labelSelector struct{ MatchLabels map[string]string }

// checkMonitoring follows the ServiceMonitor to the metrics, as Prometheus would.
func checkMonitoring(n *namespace, worker *pod) {
	monitor := get[struct {
		Spec struct {
			Selector  labelSelector
			Endpoints []struct{ Port, Path string }
		}
	}](n, "servicemonitor/lockstep").Spec
	s, scraped := get[service](n, "service/lockstep"), ""
	for _, port := range s.Spec.Ports {
		if selects(monitor.Selector.MatchLabels, s.Metadata.Labels) && port.Name == monitor.Endpoints[0].Port {
			scraped = string(worker.mustServe(n.t, port.TargetPort, monitor.Endpoints[0].Path))
		}
	}
	if !strings.Contains(scraped, "lockstep_worker_healthy 1") {
		n.t.Errorf("the ServiceMonitor finds %.200q", scraped)
	}

	rules := n.kubectl("", "get", "prometheusrule/lockstep", "--output=jsonpath={.spec.groups[*].rules[*].alert}")
	shipped := readText(n.t, filepath.Join(checkout(n.t), "deploy", "prometheus", "alerts.yaml"))
	if got, want := len(strings.Fields(string(rules))), strings.Count(shipped, "- alert: "); got != want || got == 0 {
		n.t.Errorf("the PrometheusRule has %d of %d alerts", got, want)
	}
}

// checkSelectors reads the network policy and the disruption budget, which nothing here enforces.
func checkSelectors(n *namespace, worker, job *pod) {
	type peer struct {
		PodSelector       labelSelector
		NamespaceSelector *labelSelector
	}
	policy := get[struct {
		Spec struct {
			PodSelector labelSelector
			Ingress     []struct {
				Ports []struct{ Port string }
				From  []peer
			}
		}
	}](n, "networkpolicy/lockstep").Spec
	admits := func(labels map[string]string) (admitted bool) {
		for _, rule := range policy.Ingress {
			matches := func(p peer) bool {
				return len(p.PodSelector.MatchLabels) == 0 || selects(p.PodSelector.MatchLabels, labels)
			}
			admitted = admitted || (len(rule.Ports) == 0 || rule.Ports[0].Port == "rest") && (len(rule.From) == 0 || slices.ContainsFunc(rule.From, matches))
		}
		return admitted
	}
	if !selects(policy.PodSelector.MatchLabels, worker.Metadata.Labels) || admits(map[string]string{"app": "other"}) ||
		!admits(worker.Metadata.Labels) || !admits(job.Metadata.Labels) || !admits(map[string]string{"lockstep-client": "true"}) {
		n.t.Errorf("the network policy is %+v", policy)
	}
	// Anyone may label a pod in a namespace of their own.
	if slices.ContainsFunc(policy.Ingress[0].From, func(p peer) bool { return p.NamespaceSelector != nil }) {
		n.t.Error("the network policy lets other namespaces use the API")
	}
	budget := get[struct {
		Spec struct{ Selector labelSelector }
	}](n, "poddisruptionbudget/lockstep").Spec.Selector.MatchLabels
	if !selects(budget, worker.Metadata.Labels) || selects(budget, job.Metadata.Labels) {
		n.t.Errorf("the disruption budget selects %v", budget)
	}
}

// render returns the chart's objects for a namespace, and the files in its Secrets.
func render(t *testing.T, namespace, values string) (public, private string) {
	rendered, err := bed.RenderChart(t.Context(), values, "lockstep", chart(t), "--namespace", namespace, "--set=image.repository=i,kafka.bootstrapServers=k", "--values=-")
	must(t, err)
	for document := range strings.SplitSeq(string(rendered), "---\n") {
		var parsed struct {
			Kind string
			Data map[string]string
		}
		if must(t, yaml.Unmarshal([]byte(document), &parsed)); parsed.Kind != "Secret" {
			public += document
			continue
		}
		for _, encoded := range parsed.Data {
			file, err := base64.StdEncoding.DecodeString(encoded)
			must(t, err)
			private += string(file)
		}
	}
	return public, private
}

func TestChartKeepsPasswordsInSecrets(t *testing.T) {
	t.Parallel()
	public, private := render(t, "a", `
config: {config.providers.vault.param.app.role.secret.id: hunter1}
kafka: {properties: {ssl.key.password: hunter2}}
connectors: {c: {config: {connector.class: C, connection.url: "https://u:hunter3@host"}}}`)
	for _, password := range []string{"hunter1", "hunter2", "hunter3"} {
		if strings.Contains(public, password) || !strings.Contains(private, password) {
			t.Errorf("%s is not in a Secret alone", password)
		}
	}
}

func TestChartNamesTheClusterAfterItsNamespace(t *testing.T) {
	t.Parallel()
	_, settings := render(t, "staging", "")
	for _, want := range []string{"group.id=staging.lockstep\n", "offset.storage.topic=staging.lockstep-offsets\n"} {
		if !strings.Contains(settings, want) {
			t.Errorf("the settings lack %q:\n%s", want, settings)
		}
	}
}

func TestChartMountsATokenOnRequest(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]bool{"": false, "serviceAccount: {mountToken: true}": true} {
		if objects, _ := render(t, "a", values); strings.Contains(objects, "automountServiceAccountToken: true") != want {
			t.Errorf("%q gives:\n%s", values, objects)
		}
	}
}

func TestChartRefusesValuesThatWouldMislead(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"kafka: {bootstrapServers: ''}":                               "bootstrapServers",
		"replicaCount: 2":                                             "replicaCount",
		"config: {ratio: 1.10}":                                       "ratio",
		"connectors: {c: {config: {topics: t}}}":                      "connector.class",
		"kafka: {bootstrapServers: k, tls: {ca: {secret: s}}}":        "kafka.tls.enabled",
		"kafka: {bootstrapServers: k, sasl: {secret: s}}":             "kafka.sasl.mechanism",
		"kafka: {bootstrapServers: k, sasl: {mechanism: PLAIN}}":      "kafka.sasl.secret",
		"providers: {secrets: [s]}\nserviceAccount: {create: false}":  "default account",
		"connectors: {c: {config: {connector.class: C, big: 1e+17}}}": "big",
	} {
		if !strings.HasPrefix(values, "kafka") {
			values += "\nkafka: {bootstrapServers: k}"
		}
		_, err := bed.RenderChart(t.Context(), values, chart(t), "--set=image.repository=lockstep", "--values=-")
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngives %v", values, err)
		}
	}
}
