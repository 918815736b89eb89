package testbed

import (
	"context"
	_ "embed"
	"path/filepath"
	"slices"
)

// OlderKafkaVersion is the broker that is tested beside [KafkaVersion].
const OlderKafkaVersion = "3.9.1"

//go:embed kafka/broker-pom.xml
var brokerPOM string

// KafkaOptions changes the broker that [Bed.StartKafkaWith] starts.
type KafkaOptions struct {
	// Version is one that Maven has, 3.3 or later. Empty means [KafkaVersion], or what [EnvKafkaVersion] names.
	Version string
	// Listeners are URLs such as NAME://HOST:PORT, served beside the plain one.
	Listeners  []string
	Properties Properties
	JVMFlags   []string
	// Classes is a folder to add to the class path.
	Classes string
}

// command returns a function like [Installation.JavaCommand] for the options' version, which it installs.
func (o KafkaOptions) command(ctx context.Context, in Installation) (func([]string, string, ...string) []string, error) {
	dir := in.kafkaDir()
	if o.Version != "" && o.Version != kafkaVersion() {
		dir = filepath.Join(in.Dir, "broker-"+o.Version)
		broker := mavenComponent("Apache Kafka "+o.Version, dir, brokerPOM, "-Dkafka.version="+o.Version)
		if _, err := install(ctx, func(Installation) []component { return []component{broker} }); err != nil {
			return nil, err
		}
	}
	classPath := filepath.Join(dir, "libs", "*")
	if o.Classes != "" {
		classPath += string(filepath.ListSeparator) + o.Classes
	}
	return func(jvmFlags []string, mainClass string, args ...string) []string {
		// Of two class paths the last counts.
		return in.JavaCommand(slices.Concat(jvmFlags, o.JVMFlags, []string{"-cp", classPath}), mainClass, args...)
	}, nil
}
