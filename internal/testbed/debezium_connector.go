package testbed

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// DebeziumAvroConverter is the class with which a worker of [Bed.StartDebezium] writes Avro in
// Confluent's framing. It takes the keys schema.registry.url and ignore.default.for.nullables.
const DebeziumAvroConverter = "testbed.AvroConverter"

var (
	//go:embed debezium_connector/pom.xml
	debeziumConnectorPOM string
	//go:embed debezium_connector/AvroConverter.java
	avroConverterSource string
)

// InstallDebeziumConnector is [Install], and then Debezium's connector for PostgreSQL with Maven.
func InstallDebeziumConnector(ctx context.Context) (Installation, error) {
	return install(ctx, func(in Installation) []component {
		const source = "AvroConverter.java"
		c := mavenComponent("Debezium's connector "+DebeziumVersion, in.debeziumConnectorDir(), debeziumConnectorPOM, "-Ddebezium.version="+DebeziumVersion)
		c.files[source] = avroConverterSource
		c.files["classes/META-INF/services/org.apache.kafka.connect.storage.Converter"] = DebeziumAvroConverter
		c.then = [][]string{{
			in.javaTool("javac"), "-cp", in.debeziumClassPath(), "-d", filepath.Join(c.dir, "classes"), filepath.Join(c.dir, source),
		}}
		return append(in.components(), c)
	})
}

// StartDebezium is [Bed.StartQuickJavaConnect] for a worker that has Debezium's connector for PostgreSQL.
func (b *Bed) StartDebezium(ctx context.Context, config Properties) (*Worker, error) {
	in, err := InstallDebeziumConnector(ctx)
	if err != nil {
		return nil, err
	}
	// Java takes the last class path that it is given.
	return b.StartJavaConnect(ctx, config, slices.Concat(quickJVM, []string{"-cp", in.debeziumClassPath()})...)
}

func (in Installation) debeziumConnectorDir() string {
	return filepath.Join(in.Dir, "debezium-connector-"+DebeziumVersion)
}

func (in Installation) debeziumClassPath() string {
	return strings.Join([]string{
		in.kafkaClassPath(),
		filepath.Join(in.debeziumConnectorDir(), "libs", "*"),
		filepath.Join(in.debeziumConnectorDir(), "classes"),
	}, string(os.PathListSeparator))
}
