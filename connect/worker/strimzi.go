package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/connect/internal/settings"
)

const (
	strimziHome   = "/opt/kafka"
	strimziScript = "kafka_connect_run.sh"
)

// strimziArgs returns the command that stands for Strimzi's script, if a path names that.
// The operator gives it to the image's entry point as an argument. A link makes it the program's own name.
func strimziArgs(path string) (args []string, isScript bool) {
	return []string{"strimzi", filepath.Dir(path)}, filepath.Base(path) == strimziScript
}

func strimziLine(p *process) *cobra.Command {
	return &cobra.Command{
		Use:   "strimzi [KAFKA_HOME]",
		Short: "Run a worker from the files that Strimzi's operator mounts, by default under " + strimziHome,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(line *cobra.Command, args []string) error {
			return runUnderStrimzi(line.Context(), p, filepath.Join(cmp.Or(append(args, strimziHome)...), "custom-config"))
		},
	}
}

func runUnderStrimzi(ctx context.Context, p *process, folder string) error {
	props, err := settings.FromFile(filepath.Join(folder, "kafka-connect.properties"))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w. The operator must be Strimzi 0.47 or later", err)
	}
	if err != nil {
		return err
	}
	pod := settings.Strimzi{Host: os.Getenv(settings.EnvAdvertisedHost), Exporter: os.Getenv("KAFKA_CONNECT_JMX_EXPORTER_ENABLED") == "true"}
	if pod.Host == "" {
		if pod.Host, err = podName(ctx, net.DefaultResolver.LookupCNAME); err != nil {
			return fmt.Errorf("find the name by which other pods reach this one, or set %s: %w", settings.EnvAdvertisedHost, err)
		}
		// Users' placeholders may name it too.
		if err := os.Setenv(settings.EnvAdvertisedHost, pod.Host); err != nil {
			return err
		}
	}
	for _, warning := range (settings.Environment{Variables: p.environ}).StrimziWarnings() {
		p.log.Warn(warning)
	}

	w, err := newWorker(ctx, p, pod.Parse, props)
	if err != nil {
		return err
	}
	w.levelsPath = filepath.Join(folder, "log4j2.properties")
	return w.run(ctx)
}

// podName returns POD.SERVICE.NAMESPACE.svc, as Strimzi's own workers spell it. The pod's /etc/hosts has the full name.
func podName(ctx context.Context, canonical func(context.Context, string) (string, error)) (string, error) {
	name, err := os.Hostname()
	if err == nil {
		name, err = canonical(ctx, name)
	}
	labels := strings.Split(strings.TrimSuffix(name, "."), ".")
	return strings.Join(labels[:min(len(labels), 4)], "."), err
}
