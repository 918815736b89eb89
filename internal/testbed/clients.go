package testbed

import (
	"context"
	_ "embed"
	"path/filepath"
	"slices"
)

// The versions of the tools, written by others, that judge the REST API.
const (
	pythonClientVersion = "1.0.0"
	javaClientVersion   = "4.0.3"
	schemathesisVersion = "4.32.5"
)

//go:embed clients/pom.xml
var clientsPOM string

// InstallClients is [Install], and then kafka-connect-py and schemathesis with
// pip, and SourceLab's kafka-connect-client with Maven.
func InstallClients(ctx context.Context) (Installation, error) {
	return install(ctx, func(in Installation) []component {
		return append(in.components(),
			pythonComponent("kafka-connect-py and schemathesis", in.pythonClientsDir(),
				"kafka-connect-py=="+pythonClientVersion, "schemathesis=="+schemathesisVersion),
			mavenComponent("kafka-connect-client "+javaClientVersion, in.javaClientDir(), clientsPOM, "-Dclient.version="+javaClientVersion))
	})
}

// ClientTool returns the path of python or schemathesis, as [InstallClients] installs them.
func (in Installation) ClientTool(name string) string {
	return filepath.Join(in.pythonClientsDir(), "bin", name)
}

// JavaClientCommand returns the start of a command line that runs a source file with kafka-connect-client.
func (in Installation) JavaClientCommand() []string {
	return slices.Concat([]string{in.javaTool("java"), "-cp", filepath.Join(in.javaClientDir(), "libs", "*")}, quickJVM)
}

func (in Installation) pythonClientsDir() string { return filepath.Join(in.Dir, "python-clients") }

func (in Installation) javaClientDir() string { return filepath.Join(in.Dir, "java-client") }
