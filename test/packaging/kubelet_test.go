//go:build e2e

package packaging

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// The API server is real. This file stands in for what it lacks: the controllers, the kubelet and the cluster's DNS.

var apiServer struct {
	sync.Mutex
	*testbed.Kubernetes
}

func kubernetes(t *testing.T) *testbed.Kubernetes {
	apiServer.Lock()
	defer apiServer.Unlock()
	if apiServer.Kubernetes == nil {
		started, err := bed.StartKubernetes(t.Context())
		must(t, err)
		apiServer.Kubernetes = started
	}
	return apiServer.Kubernetes
}

type object = map[string]any

// A namespace admits only the pods that meet Kubernetes' strictest standard.
type namespace struct {
	*testbed.Kubernetes
	t    *testing.T
	name string
	// pods are those that have been started, in that order.
	pods []*pod
}

func newNamespace(t *testing.T) *namespace {
	n := &namespace{Kubernetes: kubernetes(t), t: t, name: testbed.UniqueName("test")}
	n.create(
		object{"kind": "Namespace", "metadata": object{"name": n.name, "labels": object{"pod-security.kubernetes.io/enforce": "restricted"}}},
		object{"kind": "ServiceAccount", "metadata": object{"name": "default"}},
		configMap("kube-root-ca.crt", "ca.crt", string(n.Certificate)))
	return n
}

func configMap(name, key, value string) object {
	return object{"kind": "ConfigMap", "metadata": object{"name": name}, "data": object{key: value}}
}

func secret(name string, data map[string]string) object {
	return object{"kind": "Secret", "metadata": object{"name": name}, "stringData": data}
}

func (n *namespace) kubectl(input string, args ...string) []byte {
	n.t.Helper()
	output, err := n.Kubectl(n.t.Context(), input, append([]string{"--namespace", n.name}, args...)...)
	must(n.t, err)
	return output
}

// create takes objects of the core API, and returns them as the server has stored them.
func (n *namespace) create(objects ...object) []byte {
	n.t.Helper()
	var input strings.Builder
	for _, o := range objects {
		o["apiVersion"] = "v1"
		must(n.t, json.NewEncoder(&input).Encode(o))
	}
	return n.kubectl(input.String(), "create", "--filename=-", "--output=json")
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(text, &value))
	return value
}

func get[T any](n *namespace, args ...string) T {
	n.t.Helper()
	return decode[T](n.t, n.kubectl("", append([]string{"get", "--output=json"}, args...)...))
}

type pod struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct {
		ServiceAccountName         string
		SecurityContext            struct{ RunAsUser, RunAsGroup, FSGroup uint32 }
		InitContainers, Containers []containerSpec
		Volumes                    []volume
	}

	ip     string
	root   string
	worker *testbed.Worker
}

type containerSpec struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
	VolumeMounts   []struct{ Name, MountPath string }
}

type volume struct {
	Name      string
	EmptyDir  *struct{}
	Secret    *objectSource
	ConfigMap *objectSource
	// Projected is the service account's, which the API server adds.
	Projected *struct{}
}

type objectSource struct {
	Name, SecretName string
	Optional         bool
	DefaultMode      fs.FileMode
}

// admit creates a pod from the template of a StatefulSet or a Job.
func (n *namespace) admit(owner string) *pod {
	template := get[struct{ Spec struct{ Template object } }](n, owner).Spec.Template
	template["kind"], template["metadata"].(object)["generateName"] = "Pod", "pod-"
	p := decode[*pod](n.t, n.create(template))
	p.ip = "127.0.0." + strconv.Itoa(len(n.pods)+1)
	return p
}

// container returns one of a pod's, in the worker's image.
func (n *namespace) container(p *pod, spec containerSpec) testbed.Container {
	c := workerImage(n.t).container(n.t, spec.Command, spec.Args)
	c.UID, c.GID = p.Spec.SecurityContext.RunAsUser, p.Spec.SecurityContext.RunAsGroup
	must(n.t, os.Chmod(c.Root+c.WorkDir, 0o555)) // The root file system is read-only, and without a volume so is this.
	must(n.t, os.Chmod(c.Root+"/tmp", 0o555))

	host, port, _ := net.SplitHostPort(n.Addr)
	c.Env = append(c.Env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	for _, variable := range spec.Env {
		value, known := map[string]string{"": variable.Value, "status.podIP": p.ip}[variable.ValueFrom.FieldRef.FieldPath]
		if !known {
			n.t.Fatalf("the test has no value for %s", variable.Name)
		}
		c.Env = append(c.Env, variable.Name+"="+value)
	}
	for _, m := range spec.VolumeMounts {
		v := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == m.Name })]
		must(n.t, os.MkdirAll(c.Root+m.MountPath, 0o755))
		if v.EmptyDir != nil {
			must(n.t, os.Chmod(c.Root+m.MountPath, 0o777))
			continue
		}
		files, mode := n.files(p, v)
		layOut(n.t, c.Root+m.MountPath, files, mode, int(p.Spec.SecurityContext.FSGroup))
	}
	return c
}

func (n *namespace) files(p *pod, v volume) (map[string][]byte, fs.FileMode) {
	switch {
	case v.Secret != nil:
		stored := n.kubectl("", "get", "secret", v.Secret.SecretName, "--output=json", fmt.Sprint("--ignore-not-found=", v.Secret.Optional))
		if len(stored) == 0 {
			return nil, 0
		}
		return decode[struct{ Data map[string][]byte }](n.t, stored).Data, v.Secret.DefaultMode
	case v.ConfigMap != nil:
		files := map[string][]byte{}
		for name, text := range get[struct{ Data map[string]string }](n, "configmap", v.ConfigMap.Name).Data {
			files[name] = []byte(text)
		}
		return files, v.ConfigMap.DefaultMode
	case v.Projected == nil:
		n.t.Fatalf("the test cannot mount %s", v.Name)
	}
	token := n.kubectl("", "create", "token", p.Spec.ServiceAccountName)
	return map[string][]byte{"token": token, "ca.crt": n.Certificate, "namespace": []byte(n.name)}, 0o640
}

// layOut writes files as the kubelet does: they belong to root and the pod's group, and each is behind two symbolic links.
func layOut(t *testing.T, dir string, files map[string][]byte, mode fs.FileMode, group int) {
	must(t, os.Mkdir(filepath.Join(dir, "..1"), 0o755))
	must(t, os.Symlink("..1", filepath.Join(dir, "..data")))
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, "..1", name), content, mode))
		must(t, os.Chown(filepath.Join(dir, "..1", name), 0, group))
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
}

// addr returns where a port of the pod is, given its name or its number.
func (p *pod) addr(t *testing.T, port string) string {
	for _, declared := range p.Spec.Containers[0].Ports {
		if number := strconv.Itoa(declared.ContainerPort); port == declared.Name || port == number {
			return net.JoinHostPort(p.ip, number)
		}
	}
	t.Fatalf("the pod has no port %q", port)
	return ""
}

func (p *pod) mustServe(t *testing.T, port, path string) (page []byte) {
	t.Helper()
	must(t, testbed.API{URL: "http://" + p.addr(t, port)}.Do(t.Context(), http.MethodGet, path, nil, &page))
	return page
}

// startWorker starts a pod of the workers, and returns once it is ready.
func (n *namespace) startWorker() *pod {
	p := n.admit("statefulset/lockstep")
	spec := p.Spec.Containers[0]
	c, probe := n.container(p, spec), spec.ReadinessProbe.HTTPGet
	p.root, p.worker = c.Root, start(n.t, c, p.addr(n.t, probe.Port))
	p.mustServe(n.t, probe.Port, probe.Path)
	n.pods = append(n.pods, p)
	return p
}

// selects reports whether labels have all that a selector asks for.
func selects(selector, labels map[string]string) bool {
	both := maps.Clone(labels)
	maps.Copy(both, selector)
	return len(selector) > 0 && maps.Equal(both, labels)
}

type service struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Spec struct {
		Selector map[string]string
		Ports    []struct {
			Name, TargetPort string
			Port             int
		}
	}
}

// hosts returns an /etc/hosts in which each Service's name leads to the latest of its pods.
func (n *namespace) hosts() (text string) {
	for _, s := range get[struct{ Items []service }](n, "services").Items {
		for _, p := range slices.Backward(n.pods) {
			if selects(s.Spec.Selector, p.Metadata.Labels) {
				text += p.ip + " " + s.Metadata.Name + "\n"
				break
			}
		}
	}
	if text == "" {
		n.t.Fatal("no Service selects a pod")
	}
	return text
}

// runJob runs one pod of a Job, tells the API server how that ended, and returns the pod with what it printed.
func (n *namespace) runJob(name string) (p *pod, log string) {
	p = n.admit("job/" + name)
	const now = "2020-01-01T00:00:00Z"
	conditions := func(first, second string) []object {
		return []object{{"type": first, "status": "True"}, {"type": second, "status": "True"}}
	}
	status := object{"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions("SuccessCriteriaMet", "Complete")}
	for _, spec := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		c := n.container(p, spec)
		mount(n.t, c, "/etc/hosts", n.hosts())
		mount(n.t, c, "/etc/nsswitch.conf", "hosts: files\n")
		output, err := c.Run(n.t.Context())
		if log += string(output); err != nil {
			status = object{"startTime": now, "failed": 1, "conditions": conditions("FailureTarget", "Failed")}
			break
		}
	}
	patch, err := json.Marshal(object{"status": status})
	must(n.t, err)
	n.kubectl("", "patch", "job", name, "--subresource=status", "--type=merge", "--patch", string(patch))
	return p, log
}
