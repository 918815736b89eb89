// Command testbed installs Apache Kafka and OpenSearch, and keeps one of each
// running on loopback so that test runs need not start their own.
package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/cli"
	"github.com/lockstep/lockstep/internal/testbed"
)

func main() {
	root := &cobra.Command{Use: "testbed", Short: "The servers that Lockstep is tested against"}
	add := func(name, help string, run func(context.Context) error) {
		root.AddCommand(&cobra.Command{
			Use: name, Short: help, Args: cobra.NoArgs,
			RunE: func(line *cobra.Command, _ []string) error { return run(line.Context()) },
		})
	}
	add("install", "Fetch the servers, unless they are cached", install)
	add("serve", "Run Kafka and OpenSearch until interrupted", serve)
	add("up", "Run Kafka and OpenSearch in the background", up)
	add("down", "Stop them and delete their data", down)
	root.AddCommand(&cobra.Command{
		Use: "share PROGRAM [ARGUMENT...]", Short: "Run a program on servers that last as long as it does",
		Args: cobra.MinimumNArgs(1), DisableFlagParsing: true,
		RunE: func(line *cobra.Command, argv []string) error { return share(line.Context(), argv) },
	})
	cli.Main(root)
}

func install(ctx context.Context) error {
	if _, err := testbed.Install(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallDebezium(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallDebeziumConnector(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallElasticsearch(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallPostgres(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallFormatLibraries(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallKubernetes(ctx); err != nil {
		return err
	}
	if _, err := testbed.InstallClients(ctx); err != nil || !testbed.Full() {
		return err
	}
	_, err := testbed.InstallLocalBigQuery(ctx)
	return err
}
