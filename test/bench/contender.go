package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/lockstep/lockstep/internal/testbed"
)

type contenderName string

const (
	lockstep  contenderName = "lockstep"
	javaStock contenderName = "java-stock"
	javaTuned contenderName = "java-tuned"

	lockstepAgain contenderName = "lockstep-again"
	lockstepPlain contenderName = "lockstep-plain"
	lockstepNear  contenderName = "lockstep-near"
	lockstepAiven contenderName = "lockstep-aiven"
	fetchLoop     contenderName = "fetch-loop"
	bento         contenderName = "bento"
)

// A javaPlugin is the connector that Java runs in a pipeline.
type javaPlugin int

const (
	noJava javaPlugin = iota
	aivensConnector
	discardSink
	fileConnectors
)

// A contender is a worker, with what it changes in the settings that all share.
type contender struct {
	name     contenderName
	jvmFlags []string
	// mainPackage is set for a Lockstep other than the product.
	mainPackage string
	// binary is Bento's.
	binary string
	// hostsJava gives a Lockstep the Java host, with the sink that discards.
	hostsJava bool
	worker    testbed.Properties
	connector testbed.Properties
	// profiles starts the names of the files for a Lockstep's profiles, if those are wanted.
	profiles string
}

func (c contender) start(ctx context.Context, bed *testbed.Bed, config testbed.Properties) (*testbed.Worker, error) {
	if c.hostsJava {
		pluginPath, err := buildDiscardSink(ctx, bed)
		if err != nil {
			return nil, err
		}
		// As for Java's contenders.
		host := testbed.Properties{"plugin.path": pluginPath, "plugin.discovery": "service_load", "java.host.heap.bytes": "2147483648"}
		return bed.StartWithJavaHost(ctx, c.mainPackage, config.With(host).With(c.worker))
	}
	if c.mainPackage != "" {
		return bed.StartCustomLockstep(ctx, c.mainPackage, config.With(c.worker))
	}
	if c.jvmFlags == nil {
		return bed.StartLockstep(ctx, config.With(c.worker))
	}
	return bed.StartJavaConnect(ctx, config.With(c.worker), c.jvmFlags...)
}

// contenders returns those of the requested ones that can run the pipeline.
func (p pipeline) contenders(ctx context.Context, bed *testbed.Bed, opts options) (chosen []contender, _ error) {
	for _, name := range opts.Contenders {
		switch {
		case name == p.without, p.rival.name == bento && opts.PeerBento == "":
		case name == lockstep:
			p.rival.binary = opts.PeerBento
			p.ours.name = lockstep
			if chosen = append(chosen, p.lockstep(p.ours, opts)); p.rival.name != "" {
				chosen = append(chosen, p.lockstep(p.rival, opts))
			}
		case p.java == fileConnectors:
			// They are on its class path.
			c := javaContender(name, "")
			delete(c.worker, "plugin.path")
			chosen = append(chosen, c)
		case p.java == discardSink:
			pluginPath, err := buildDiscardSink(ctx, bed)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, javaContender(name, pluginPath))
		case p.java == aivensConnector && opts.PeerPlugins != "":
			c := javaContender(name, opts.PeerPlugins)
			// With the default 3 and 10 seconds, a busy OpenSearch fails the task.
			c.connector = testbed.Properties{"read.timeout.ms": "120000", "flush.timeout.ms": "120000"}
			chosen = append(chosen, c)
		}
	}
	return chosen, nil
}

// lockstep completes a contender that is one.
func (p pipeline) lockstep(c contender, opts options) contender {
	c.mainPackage, c.worker, c.connector = p.mainPackage, c.worker.With(opts.Worker), c.connector.With(opts.Connector)
	if opts.Profiles != "" {
		c.profiles, c.worker["admin.pprof.enable"] = filepath.Join(opts.Profiles, p.name+"."+string(c.name)), "true"
	}
	return c
}

const peerAbsent = "PEER_PLUGINS does not name a folder with Aiven's OpenSearch connector"

// caveats returns what a reader of the report has to know about the contenders.
func caveats(opts options) []string {
	var notes []string
	wantsJava := slices.ContainsFunc(opts.Contenders, func(name contenderName) bool { return name != lockstep })
	needsPeer := slices.ContainsFunc(opts.chosen, func(p pipeline) bool { return p.java == aivensConnector })
	if wantsJava && needsPeer && opts.PeerPlugins == "" {
		notes = append(notes, "Java Connect is not measured with OpenSearch's protocol: "+peerAbsent+".")
	}
	if opts.PeerBento == "" && slices.ContainsFunc(opts.chosen, func(p pipeline) bool { return p.rival.name == bento }) {
		notes = append(notes, "Bento is not measured: "+bentoAbsent+".")
	}
	if len(opts.Worker)+len(opts.Connector) > 0 {
		notes = append(notes, fmt.Sprintf("Lockstep does not run with its defaults: worker %v, connector %v.", opts.Worker, opts.Connector))
	}
	return notes
}

func javaContender(name contenderName, pluginPath string) contender {
	c := contender{
		name:     name,
		jvmFlags: []string{"-Xms256M", "-Xmx2G"},
		worker:   testbed.Properties{"plugin.path": pluginPath},
	}
	if name == javaTuned {
		c.jvmFlags = append(c.jvmFlags, "-XX:+UseParallelGC")
		c.worker = c.worker.With(largePolls)
		c.worker["producer.batch.size"] = "262144"
		return c
	}
	// The flags of Kafka's own connect-distributed.sh.
	c.jvmFlags = append(c.jvmFlags, "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15")
	return c
}
