package catalog

import "testing"

func TestAWorkerLacksWhatItHasInNoFittingVersion(t *testing.T) {
	type config = map[string]string
	native := []string{"a.FileConnector", "a.Mask", "a.Route"}
	java := map[string][]string{"j.PostgresConnector": {"2.7.4.Final", "3.2.0.Final"}, "a.Mask": {"4.3.1"}, "j.Shout": {"1.10"}}
	postgres := func(version string) config {
		return config{KeyClass: "Postgres", "connector.plugin.version": version}
	}
	behind := func(class, transform, version string) config {
		return config{KeyClass: class, "transforms": "t", "transforms.t.type": transform, "transforms.t.plugin.version": version}
	}
	for _, c := range []struct {
		props config
		want  int
	}{
		{postgres(""), 0},
		{postgres("latest"), 0},
		{postgres("2.7.4.Final"), 0},
		{postgres("3.2"), 0},
		{postgres("3.1.0.Final"), 1},
		{postgres("[3.0,4.0)"), 0},
		{postgres("(2.7.4,3.2.0)"), 1},
		{postgres("${env:VERSION}"), 0},
		{behind("File", "j.Shout", "[1.9,)"), 0},
		{behind("File", "j.Shout", "1.1"), 1},
		{behind("File", "a.Route", "9"), 0},
		{behind("Postgres", "a.Route", ""), 1},
		{behind("Postgres", "a.Mask", ""), 0},
		{behind("j.Other", "j.Whisper", ""), 2},
		{config{KeyClass: "File", KeyJavaClasses: "a.FileConnector"}, 1},
	} {
		if got := Lacking(c.props, native, java); got != c.want {
			t.Errorf("%v: it lacks %d plugins, want %d", c.props, got, c.want)
		}
	}
}
