package worker

import (
	"strings"
	"testing"
)

func TestAChangeToAConfigThatHasChangedIsRefused(t *testing.T) {
	b := startBroker(t)
	sink := &memorySink{}
	leader, follower := b.startWorker(nil, sink.plugin()), b.startWorker(nil, sink.plugin())
	const path = "/connectors/c/config"
	config := with(sinkProps("in"), props{"password": "first"})
	follower.create("c", config)
	version := func(w *testWorker) string { return w.expect(200, "GET", path, "").header.Get("ETag") }
	must(t, equal(version(follower), version(leader)))

	for _, w := range []*testWorker{leader, follower} {
		read := version(w)
		must(t, equal(w.send("PATCH", path, `{"password":"`+w.id+`"}`, "If-Match", `"other", W/`+read).status, 200))
		for method, body := range map[string]string{"PATCH": `{"topics":"late"}`, "PUT": jsonOf(sinkProps("late"))} {
			refusal := w.send(method, path, body, "If-Match", read)
			must(t, equal(refusal.status, 412))
			contains(t, refusal.body, "has changed since it was read")
		}
		must(t, equal(decode[props](t, w.expect(200, "GET", path, ""))["topics"], "in"))
		must(t, equal(w.send("PUT", path, jsonOf(config), "If-Match", version(w)).status, 200))
	}

	read := version(leader)
	leader.expect(204, "DELETE", "/connectors/c", "")
	must(t, equal(leader.send("PUT", path, jsonOf(config), "If-Match", "*").status, 412))
	leader.create("c", config)
	must(t, equal(leader.send("PATCH", path, `{"topics":"late"}`, "If-Match", read).status, 412))
	must(t, equal(leader.send("PATCH", path, `{"topics":"late"}`, "If-Match", "").status, 412))
}

func TestAMisspeltKeyNamesTheOneThatWasMeant(t *testing.T) {
	w := startBroker(t).startWorker(nil, new(memorySink).plugin())
	for key, meant := range map[string]string{
		"delivery.gaurantee": "delivery.guarantee", "task.max": "tasks.max", "ERRORS_TOLERANCE": "errors.tolerance", "errors.tolerence ": "errors.tolerance", //nolint:gocritic // As it was typed.
		"flush.size": "", "topic": "", "tusks.min": "",
	} {
		verdict := w.expect(200, "PUT", "/connector-plugins/MemorySink/config/validate", jsonOf(with(sinkProps("in"), props{key: "1"})))
		_, hint, _ := strings.Cut(verdict.header.Get("Warning"), "Did you mean ")
		must(t, equal(key+" "+strings.TrimSuffix(hint, `?"`), key+" "+meant))
	}
}

func TestAConfigsDeliveryIsForeseen(t *testing.T) {
	w := startBroker(t).startWorker(nil, new(memorySink).plugin())
	config := with(sinkProps("in"), props{"name": "c"})
	contains(t, w.expect(200, "POST", "/lockstep/delivery", jsonOf(config)).body, `"guarantee":"exactly_once"`, "records that it has not read")
	config["delivery.guarantee"] = "at_least_once"
	contains(t, w.expect(200, "POST", "/lockstep/delivery", jsonOf(config)).body, `"guarantee":"at_least_once"`, `"stops":[]`)
	config["delivery.guarantee"] = "twice"
	w.expect(400, "POST", "/lockstep/delivery", jsonOf(config))
	must(t, equal(w.expect(200, "GET", "/connectors", "").body, "[]"))
}

func TestAnOffsetPastTheEndIsRefused(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 2)
	b.topic("other", 1)
	b.produce(values("in", 0, numbers(0, 5)...)...)
	must(t, b.DeleteRecords("in", 0, 2))
	w := b.startWorker(nil, new(memorySink).plugin())
	w.expect(201, "POST", "/connectors", `{"name":"c","initial_state":"STOPPED","config":`+jsonOf(sinkProps("in"))+`}`)
	w.awaitStates("c", "STOPPED")

	const path = "/connectors/c/offsets"
	contains(t, w.expect(400, "PATCH", path, sinkOffset(0, 6)).body, "Offset 6 is past the end of topic in, partition 0", "give 5")
	contains(t, w.expect(400, "PATCH", path, strings.Replace(sinkOffset(0, 1), `"in"`, `"other"`, 1)).body, "past the end of topic other")
	const entry = `{"partition":{"kafka_topic":"in","kafka_partition":0},"offset":null}`
	contains(t, w.expect(400, "PATCH", path, `{"offsets":[`+entry+`,`+entry+`]}`).body, "given twice")
	must(t, equal(w.expect(200, "GET", path, "").body, `{"offsets":[]}`))

	w.setOffset("c", 5)
	must(t, equal(w.expect(200, "GET", "/lockstep/connectors/c/partitions", "").body,
		`{"partitions":[{"topic":"in","partition":0,"start":2,"end":5,"committed":5},{"topic":"in","partition":1,"start":0,"end":0}]}`))
}
