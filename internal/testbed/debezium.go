package testbed

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
)

// DebeziumVersion is the version of Debezium's transforms that the testbed installs.
const DebeziumVersion = "3.7.1.Final"

// oldDebeziumVersion still has UnwrapFromEnvelope.
const oldDebeziumVersion = "0.10.0.Final"

//go:embed debezium/pom.xml
var debeziumPOM string

// InstallDebezium is [Install], and then Debezium's transforms with Maven.
func InstallDebezium(ctx context.Context) (Installation, error) {
	return install(ctx, func(in Installation) []component {
		var versions []component
		for _, version := range []string{DebeziumVersion, oldDebeziumVersion} {
			versions = append(versions, mavenComponent("Debezium "+version, in.debeziumDir(version), debeziumPOM,
				"-Ddebezium.version="+version, "-DincludeGroupIds=io.debezium"))
		}
		return append(in.components(), versions...)
	})
}

// OldDebeziumJar returns the path of the transforms of a release that has UnwrapFromEnvelope.
func (in Installation) OldDebeziumJar() string {
	return filepath.Join(in.debeziumDir(oldDebeziumVersion), "libs", "debezium-core-"+oldDebeziumVersion+".jar")
}

// RunWithDebezium runs a Java program to its end, with Kafka's libraries and
// Debezium's. The arguments are JVM flags, a source file, and the program's own.
func (in Installation) RunWithDebezium(ctx context.Context, args ...string) error {
	classPath := in.kafkaClassPath() + string(os.PathListSeparator) + filepath.Join(in.debeziumDir(DebeziumVersion), "libs", "*")
	return runTool(ctx, append([]string{in.javaTool("java"), "-cp", classPath}, args...)...)
}

func (in Installation) debeziumDir(version string) string {
	return filepath.Join(in.Dir, "debezium-"+version)
}
