package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

var otherCluster = props{"group.id": "other", "config.storage.topic": "other-configs", "offset.storage.topic": "other-offsets", "status.storage.topic": "other-status"}

// front returns the URL of a proxy to a worker. Change may alter a reply, and an error from it loses that.
func (w *testWorker) front(change func(request string, res *http.Response) error) string {
	target, err := url.Parse(w.url)
	must(w.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		(&httputil.ReverseProxy{
			Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, Transport: &http.Transport{DisableKeepAlives: true},
			ModifyResponse: func(res *http.Response) error { return change(r.Method+" "+r.URL.Path+" "+string(body), res) },
			ErrorHandler:   func(out http.ResponseWriter, _ *http.Request, _ error) { out.WriteHeader(http.StatusBadGateway) },
		}).ServeHTTP(out, r)
	}))
	w.t.Cleanup(server.Close)
	return server.URL
}

// losingFirstReplies makes each change for the first time without telling the client.
func losingFirstReplies() func(string, *http.Response) error {
	var seen sync.Map
	return func(request string, _ *http.Response) error {
		if _, repeated := seen.LoadOrStore(request, true); repeated || strings.HasPrefix(request, "GET") {
			return nil
		}
		return errors.New("lost")
	}
}

func TestAMoveThatIsCutShortAtEachStepLosesAndRepeatsNothing(t *testing.T) {
	b := startBroker(t)
	source := newQueueSource()
	old, next := b.startWorker(nil, source.plugin()), b.startWorker(otherCluster, source.plugin())
	// An earlier connector of the name has left an offset.
	next.expect(201, "POST", "/connectors", `{"name":"c","initial_state":"STOPPED","config":`+jsonOf(sourceProps)+"}")
	next.expect(200, "PATCH", "/connectors/c/offsets", `{"offsets":[{"partition":{"queue":"stale"},"offset":{"position":1}}]}`)
	next.expect(204, "DELETE", "/connectors/c", "")
	old.create("c", sourceProps)
	must(t, equal((<-source.openedAt).IsNull(), true))
	const position = 1<<53 + 1
	source.emit(position, textRecords("out", "a")...)
	b.consume("out", 1)

	args := []string{"move", "c", "--yes", "--from", old.front(losingFirstReplies()), "--url", next.front(losingFirstReplies())} //nolint:bodyclose // The proxy closes them.
	attempts := 1
	for ; next.connectors(args...).err != nil; attempts++ {
		if attempts == 20 {
			t.Fatal(next.connectors(args...))
		}
	}
	must(t, equal(attempts > 8, true))
	next.awaitStates("c", "RUNNING", "RUNNING")
	old.expect(404, "GET", "/connectors/c", "")
	must(t, equal(decode[props](t, next.expect(200, "GET", "/connectors/c/config", "")), with(sourceProps, props{"name": "c"})))
	must(t, equal(strings.Contains(next.expect(200, "GET", "/connectors/c/offsets", "").body, "stale"), false))
	for opened := true; opened; opened = len(source.openedAt) > 0 {
		must(t, equal((<-source.openedAt).Lookup("position").Int(), position))
	}
}

// remakeUnder has the sink "c" deliver a record, and another from a new topic of the same name.
func (b *broker) remakeUnder(w *testWorker, config props) {
	b.topic("in", 1)
	b.produce(values("in", 0, "first")...)
	w.create("c", with(with(sinkProps("in"), noNewTopics), config))
	b.awaitCommitted("c", "in", 0, 1)
	w.stopConnector()
	_, err := b.admin().DeleteTopic(b.t.Context(), "in")
	must(b.t, err)
	b.topic("in", 1)
	b.produce(values("in", 0, "second", "third")...)
	w.expect(202, "PUT", "/connectors/c/resume", "")
	b.awaitCommitted("c", "in", 0, 2)
}

func TestASinkKeepsItsIdentitiesAndItsStateOnAnotherCluster(t *testing.T) {
	b := startBroker(t)
	sink := newOriginSink()
	old, next := b.startWorker(nil, sink.plugin()), b.startWorker(otherCluster, sink.plugin())
	b.remakeUnder(old, nil)
	old.expect(202, "PUT", "/connectors/c/pause", "")
	old.awaitStates("c", "PAUSED", "PAUSED")
	b.produce(values("in", 0, "fourth")...)

	const route = "/lockstep/connectors/c/move"
	contains(t, next.expect(200, "POST", route, `{"dry_run": true, "from": "`+old.url+`"}`).body, `"stage":"not_begun","state":"PAUSED","offsets":1`)
	next.expect(404, "GET", "/connectors/c", "")
	for range 2 {
		contains(t, next.expect(200, "POST", route, `{"from": "`+old.url+`"}`).body, `"stage":"done"`)
	}
	next.awaitStates("c", "PAUSED")
	must(t, equal(len(sink.stored()), 3))
	next.expect(202, "PUT", "/connectors/c/resume", "")
	sink.await(t, "first", "second", "third", "fourth")
	contains(t, sink.origins.stored()[3], "in~1+0+2 1 ")

	contains(t, old.mustRun("move", "c", "--from", next.url, "--yes").out, "Moved c from "+next.url)
	b.produce(values("in", 0, "fifth")...)
	sink.await(t, "first", "second", "third", "fourth", "fifth")
	contains(t, sink.origins.stored()[4], "in~1+0+3 1 ")
}

func TestAMoveThatWouldDoHarmIsRefusedBeforeAnythingChanges(t *testing.T) {
	b := startBroker(t)
	plugins := []connect.Plugin{new(memorySink).plugin(), newInbox().plugin()}
	old, next := b.startWorker(exactWorker, plugins...), b.startWorker(with(otherCluster, exactWorker), plugins...)
	elsewhere := newBroker(t).startWorker(nil, plugins...) // Embedded brokers all have one ID.
	b.remakeUnder(old, nil)
	old.create("staged", stagedProps)
	old.create("secret", with(sinkProps("in"), props{"password": secretMark}))
	old.awaitStates("staged", "RUNNING", "RUNNING")
	old.awaitStates("secret", "RUNNING", "RUNNING")
	saying := func(word, instead string) string {
		return next.front(func(_ string, res *http.Response) error {
			body, err := io.ReadAll(res.Body)
			res.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(word), []byte(instead), 1)))
			res.Header.Del("Content-Length")
			return err
		})
	}

	for want, args := range map[string][]string{
		"has no connector absent":              {"absent"},
		"or is the same cluster":               {"c", "--url", old.url},
		"mean nothing in another":              {"c", "--url", saying(`_id":"`, `_id":"other`)},
		"finds no offsets":                     {"c", "--url", elsewhere.url},
		"other IDs or versions than Java":      {"c", "--url", saying("-lockstep-", "-")},
		"cannot change a sink's consumer":      {"c", "--file", saved(t, "c.json", jsonOf(with(sinkProps("in"), props{"consumer.override.group.id": "g"})))},
		"refuses the config":                   {"c", "--file", saved(t, "c.json", jsonOf(with(sinkProps("in"), props{"tasks.max": "many"})))},
		"acknowledged messages in its staging": {"staged"},
		"does not show the value of password":  {"secret"},
		"with its passwords":                   {"secret", "--file", saved(t, "c.json", jsonOf(with(sinkProps("in"), props{"password": "[hidden]"})))},
	} {
		contains(t, fmt.Sprint(next.connectors(append([]string{"move", "--yes", "--from", old.url}, args...)...).err), "nothing was changed", want)
	}
	for _, body := range []string{`{}`, `{"from": "ftp://` + secretMark + `"}`, `{"form": ""}`, `{"from": "` + old.url + `", "ca": "x"}`, `{"from": "` + old.url + `", "config": []}`} {
		must(t, equal(strings.Contains(next.expect(400, "POST", "/lockstep/connectors/c/move", body).body, secretMark), false))
	}
	contains(t, old.expect(400, "POST", "/lockstep/connectors/c/adopt", "{}").body, "STOPPED")
	must(t, equal(next.expect(200, "GET", "/connectors", "").body+elsewhere.expect(200, "GET", "/connectors", "").body, "[][]"))
	old.awaitStates("c", "RUNNING", "RUNNING")

	file := saved(t, "secret.json", jsonOf(with(sinkProps("in"), props{"name": "secret", "password": secretMark})))
	next.mustRun("move", "secret", "--yes", "--from", old.url, "--file", file, "--wait=false")
	next.mustRun("diff", file)
}
