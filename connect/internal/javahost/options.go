package javahost

import (
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

const (
	// KeyPluginPath is the worker's.
	KeyPluginPath = "plugin.path"

	keyHeap        = "java.host.heap.bytes"
	keyTimeout     = "java.host.timeout.ms"
	defaultTimeout = time.Minute
)

// Options are the worker's settings for its Java host.
type Options struct {
	// LoginFile is the JAAS file, or "".
	LoginFile string

	pluginPath []string
	discovery  string
	heapBytes  int64
	flags      string
	timeout    time.Duration
}

// Define implements [connect.Configurable].
func (o *Options) Define(def *connect.ConfigDef) {
	def.List(&o.pluginPath, KeyPluginPath, "The folders that hold Java plugins, each plugin in a folder or a jar of its own.")
	connect.Enum(def, &o.discovery, "plugin.discovery", "How they are found. service_load is the quickest, and misses plugins that have no manifest.",
		"only_scan", "hybrid_warn", "hybrid_fail", "service_load").Default("hybrid_warn").
		NoEffectIf(func() bool { return o.discovery == "hybrid_fail" }, "plugins that have no manifest are loaded all the same.")
	def.Long(&o.heapBytes, keyHeap, "The Java host's largest heap. By default it is a quarter of the machine's or the container's memory.").AtLeast(32 << 20)
	def.String(&o.flags, "java.host.options", "Further flags for its JVM, with spaces between them.").Default("-XX:+UseParallelGC")
	def.Millis(&o.timeout, keyTimeout, "How long it may leave the worker without an answer before it is killed and started again.").
		Default(strconv.FormatInt(defaultTimeout.Milliseconds(), 10)).AtLeast(1000)
}

// jvmFlags returns the user's last, so that they win.
func (o *Options) jvmFlags() string {
	// A JVM that goes on without memory would blame records for it. The next two flags keep local tools from reaching into it.
	flags := []string{"-XX:+ExitOnOutOfMemoryError", "-XX:+DisableAttachMechanism", "-XX:-UsePerfData", "-Djava.awt.headless=true"}
	if o.LoginFile != "" {
		flags = append(flags, `"-Djava.security.auth.login.config=`+o.LoginFile+`"`)
	}
	if o.heapBytes > 0 {
		flags = append(flags, "-Xmx"+strconv.FormatInt(o.heapBytes>>10, 10)+"k")
	}
	return strings.Join(append(flags, o.flags), " ")
}

// scanProps returns the keys by which Connect finds plugins.
func (o *Options) scanProps() map[string]string {
	props := make(map[string]string)
	if o.discovery != "" {
		props["plugin.discovery"] = o.discovery
	}
	// Java takes an empty path for the working directory.
	if len(o.pluginPath) > 0 {
		props[KeyPluginPath] = strings.Join(o.pluginPath, ",")
	}
	return props
}
