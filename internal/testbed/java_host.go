package testbed

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// BuildJavaHost runs `make java-host` in the checkout, and returns the variables with which a worker uses that host.
func BuildJavaHost(ctx context.Context) (environ []string, _ error) {
	in, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("find the checkout: %w", err)
	}
	checkout := filepath.Dir(strings.TrimSpace(string(goMod)))
	lock := flock.New(filepath.Join(in.Dir, "java-host.lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	err = runTool(ctx, "make", "--directory", checkout, "--file", "java-host/build.mk", "java-host")
	return []string{"LOCKSTEP_JAVA_HOST=" + filepath.Join(checkout, "bin", "java-host"), "JAVA_HOME=" + in.javaHome()}, err
}

// QuickJavaHost returns a worker's settings for a Java host that starts sooner and runs slower.
func QuickJavaHost() Properties {
	return Properties{"java.host.options": strings.Join(quickJVM, " "), "plugin.discovery": "service_load"}
}

// StartWithJavaHost is [Bed.StartLockstep], or with a main package [Bed.StartCustomLockstep], for a worker that has the Java host.
func (b *Bed) StartWithJavaHost(ctx context.Context, mainPackage string, config Properties) (*Worker, error) {
	environ, err := BuildJavaHost(ctx)
	if err != nil {
		return nil, err
	}
	binary := filepath.Join(b.dir, url.PathEscape(mainPackage))
	if mainPackage == "" {
		binary, err = b.LockstepBinary(ctx)
	} else {
		err = buildWorker(ctx, binary, mainPackage)
	}
	if err != nil {
		return nil, err
	}
	return b.startConfigured(ctx, "lockstep", slices.Concat([]string{"env"}, environ, []string{binary, "distributed"}), config)
}

// Children returns the IDs of the processes that this one has started, such as a worker's Java host. It needs Linux.
func (p *Process) Children() (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.PID())) // The pattern is valid.
	for _, list := range lists {
		text, _ := os.ReadFile(list) // A thread may have ended.
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// KafkaJar returns the path of one of Apache Kafka's own jars, such as connect-file.
func (in Installation) KafkaJar(name string) string {
	return filepath.Join(in.kafkaDir(), "libs", name+"-"+kafkaVersion()+".jar")
}

// InstallJavaPlugin fetches a plugin from Maven, with what it depends on, and returns a folder for plugin.path.
func InstallJavaPlugin(ctx context.Context, group, artifact, version string) (pluginPath string, _ error) {
	pom := fmt.Sprintf(`<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>
<groupId>lockstep</groupId><artifactId>plugin</artifactId><version>0</version><packaging>pom</packaging>
<dependencies><dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency></dependencies></project>
`, group, artifact, version)
	_, err := install(ctx, func(in Installation) []component {
		pluginPath = filepath.Join(in.Dir, "plugin-"+artifact+"-"+version)
		return []component{mavenComponent(artifact+" "+version, pluginPath, pom)}
	})
	return pluginPath, err
}
