// Command worker is Lockstep without connectors of its own, so that the file connectors run in the Java host.
package main

import (
	"slices"

	"github.com/lockstep/lockstep/connect/worker"
	"github.com/lockstep/lockstep/plugins/converter"
	"github.com/lockstep/lockstep/plugins/transform"
)

func main() { worker.Main(slices.Concat(converter.Plugins(), transform.Plugins())...) }
