package worker

import (
	"fmt"
	"strings"
	"testing"
)

func TestYAMLValuesStayAsTheyAreWritten(t *testing.T) {
	creations, err := parseYAML([]byte(`
name: flat
a: 010
b: 1.10
c: no
d: 2026-01-02
e: 1e3 # a comment
f: ${file:/run/db:password}
g: ""
---
name: body
initial_state: paused
config:
  <<: {a: 1, b: 2}
  b: &three 3
  c: *three
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaConnector
metadata: {name: resource, labels: {strimzi.io/cluster: connect}}
spec: {class: Mine, tasksMax: 2, state: stopped, autoRestart: {enabled: true}, config: {a: 0x10}}
---
`))
	must(t, err)
	must(t, equal(fmt.Sprint(creations), "[{flat map[a:010 b:1.10 c:no d:2026-01-02 e:1e3 f:${file:/run/db:password} g: name:flat] STARTED} "+
		"{body map[a:1 b:3 c:3] PAUSED} {resource map[a:0x10 connector.class:Mine tasks.max:2] STOPPED}]"))
}

func TestYAMLThatMayMeanSomethingElseIsRefused(t *testing.T) {
	for text, want := range (props{
		"a: 1\npassword: !" + secretMark: "line 2: the value of password starts with !",
		"password: *" + secretMark:       "starts with *",
		"password: &" + secretMark:       "is null",
		"password: #" + secretMark:       "is null",
		"password: {" + secretMark + "}": "has keys of its own",
		"config: {topics: [a, b]}":       "the value of topics is a list",
		"a: 1\na: " + secretMark:         `line 2: mapping key "a" already defined`,
		"password=" + secretMark:         "`key: value`",
		"a: 1\n\tb: " + secretMark:       "line 2",
		"name: a\nconfig: {}\nstate: x":  `Unrecognized field "state"`,
		"apiVersion: v1\nkind: Secret":   "only resource that is read",
		"apiVersion: v1\nkind: KafkaConnector\nmetadata: {}\nspec: {taskMax: 1}": "no field taskMax",
	}) {
		if _, err := parseYAML([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secretMark) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
