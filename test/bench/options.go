package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/testbed"
)

type options struct {
	Rounds, Connectors    int
	Scale                 float64
	PeerPlugins, Profiles string
	PeerBento             string
	Worker, Connector     testbed.Properties
	KeepLogs              bool

	// resolve turns these names into Contenders and chosen.
	contenderNames, pipelineNames []string

	Contenders []contenderName
	chosen     []pipeline
}

var selectableContenders = []string{string(lockstep), string(javaStock), string(javaTuned)}

func (o *options) declare(line *cobra.Command) {
	o.Worker, o.Connector = testbed.Properties{}, testbed.Properties{}
	flags := line.Flags()
	flags.IntVar(&o.Rounds, "rounds", 1, "runs of each contender, interleaved; the report shows medians")
	flags.StringSliceVar(&o.contenderNames, "contenders", selectableContenders, "the workers to run")
	flags.StringSliceVar(&o.pipelineNames, "pipelines", nil, "which to run, by default all but soak and tables; docs/contributing/benchmarks.md describes them")
	flags.Float64Var(&o.Scale, "scale", 1, "a factor on the records of each run")
	flags.IntVar(&o.Connectors, "connectors", 1000, "connectors on one worker, which is also measured with a tenth of them")
	flags.StringVar(&o.PeerPlugins, "peer-plugins", os.Getenv("PEER_PLUGINS"),
		"a `DIR` for plugin.path that holds Aiven's OpenSearch connector, 4.0 or later, or $PEER_PLUGINS")
	flags.StringVar(&o.PeerBento, "peer-bento", os.Getenv("PEER_BENTO"), "the absolute `PATH` of Bento's binary, or $PEER_BENTO")
	flags.Func("worker", "a worker setting for Lockstep in place of its default; repeat it for each `KEY=VALUE`", o.Worker.Set)
	flags.Func("connector", "a connector setting for Lockstep in place of its default; repeat it for each `KEY=VALUE`", o.Connector.Set)
	flags.StringVar(&o.Profiles, "profiles", "", "a `DIR` for profiles of each Lockstep's second half")
	flags.BoolVar(&o.KeepLogs, "keep-logs", false, "keep the folder of configurations and logs")
}

func (o *options) resolve() error {
	if o.Rounds < 1 || o.Scale <= 0 || o.Connectors < crowdGrowth {
		return errors.New("rounds and scale must be positive, and connectors at least ten")
	}
	for _, name := range o.contenderNames {
		if !slices.Contains(selectableContenders, name) {
			return fmt.Errorf("there is no contender %q, only %s", name, strings.Join(selectableContenders, ", "))
		}
		o.Contenders = append(o.Contenders, contenderName(name))
	}
	for _, name := range o.pipelineNames {
		p, found := findPipeline(name)
		if !found {
			return fmt.Errorf("there is no pipeline %q", name)
		}
		o.chosen = append(o.chosen, p)
	}
	if len(o.chosen) == 0 {
		o.chosen = slices.DeleteFunc(slices.Clone(pipelines), func(p pipeline) bool { return p.onRequest })
	}
	return errors.Join(resolveFolder(&o.PeerPlugins, "PEER_PLUGINS"), resolveFolder(&o.Profiles, "--profiles"))
}

// resolveFolder makes a path absolute, if one is given, since workers run in folders of their own.
func resolveFolder(path *string, option string) (err error) {
	if *path == "" {
		return nil
	}
	if *path, err = filepath.Abs(*path); err == nil {
		_, err = os.ReadDir(*path)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}
