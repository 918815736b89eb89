package settings

import (
	"cmp"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

// configureJava comes before all else, since the config's providers and converters may be Java's.
func configureJava(plugins *catalog.Catalog, given map[string]string) {
	if plugins.Java == nil {
		return
	}
	options := javahost.Options{LoginFile: cmp.Or(strings.TrimSpace(given[keyLoginFile]), loginFileFromEnvironment())}
	connect.Configure(&options, given, connect.FileAccess{}) // Its errors are reported with those of the other keys.
	plugins.Java.Configure(options)
	plugins.KeepFromJavaLog(plugins.Passwords(given))
}

// equipJava lets the host judge connectors. A worker that is to run them also gives it its ID.
func equipJava(plugins *catalog.Catalog, w *Worker) {
	if plugins.Java != nil {
		plugins.KeepFromJavaLog(w.Defaults.Secrets)
		plugins.Java.WorkFor(javahost.Worker{Props: w.Props})
	}
}

func warnOfNoJava(plugins *catalog.Catalog, report *catalog.Report, given map[string]string) {
	if err := plugins.JavaAbsence(); err != nil {
		report.Disregard(javahost.KeyPluginPath, err.Error()+".", given)
	}
}
