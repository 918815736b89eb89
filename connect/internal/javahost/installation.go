package javahost

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	envHost  = "LOCKSTEP_JAVA_HOST"
	envFlags = "JDK_JAVA_OPTIONS"
	hostJar  = "lockstep-java-host.jar"
)

// ErrNotInstalled says how to get the host.
var ErrNotInstalled = errors.New("to run Java plugins, the worker needs the Java host. Unpack the release's java-host archive beside the worker, " +
	"or build it with `make java-host`, or name its folder in " + envHost + ". It needs Java 17 or later")

func (h *Host) getenv(name string) string {
	for _, variable := range slices.Backward(h.environ) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Absence returns why no process could start, as far as a look at the files shows.
func (h *Host) Absence() error {
	_, _, err := h.locate()
	return err
}

// locate returns the program java, and the folder of the host's jars.
func (h *Host) locate() (java, jars string, err error) {
	if jars, err = h.findJars(); err != nil {
		return "", "", err
	}
	if home := h.getenv("JAVA_HOME"); home != "" {
		if java, err = exec.LookPath(filepath.Join(home, "bin", "java")); err != nil {
			return "", "", fmt.Errorf("the Java host needs Java 17 or later, and JAVA_HOME has none: %w", err)
		}
	} else if java, err = exec.LookPath("java"); err != nil {
		return "", "", fmt.Errorf("the Java host needs Java 17 or later. Install it, or set JAVA_HOME: %w", err)
	}
	return java, jars, nil
}

func (h *Host) findJars() (string, error) {
	if named := h.getenv(envHost); named != "" {
		if _, err := os.Stat(filepath.Join(named, hostJar)); err != nil {
			return "", fmt.Errorf("%s is not the folder of the Java host: %w", envHost, err)
		}
		return named, nil
	}
	binary, err := os.Executable()
	beside := filepath.Join(filepath.Dir(binary), "java-host")
	if err == nil {
		_, err = os.Stat(filepath.Join(beside, hostJar))
	}
	if err != nil {
		return "", ErrNotInstalled
	}
	return beside, nil
}

// command returns one whose arguments, which every user of the machine can read, hold no setting.
func (h *Host) command(options *Options) (*exec.Cmd, error) {
	java, jars, err := h.locate()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(java, "-cp", filepath.Join(jars, "*"), "lockstep.host.Main") //nolint:noctx // The process's own context kills it.
	// The worker's config has secrets, and a JVM that crashes writes its environment to a file.
	cmd.Env = slices.DeleteFunc(slices.Clone(h.environ), func(variable string) bool { return strings.HasPrefix(variable, "CONNECT_") })
	cmd.Env = append(cmd.Env, envFlags+"="+h.getenv(envFlags)+" "+options.jvmFlags())
	cmd.SysProcAttr = childAttributes()
	return cmd, nil
}
