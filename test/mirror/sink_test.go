//go:build e2e

package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A sink is a connector of Lockstep's at work.
type sink struct {
	testbed.Connector
	destination
	db     *database
	feed   feed
	worker *testbed.Worker
}

func startSink(t *testing.T, db *database, worker *testbed.Worker, f feed, d destination, changes props) *sink {
	config := d.config.With(f.reader).With(changes)
	for _, key := range []string{"topics.regex", "transforms.route.regex"} {
		config[key] = strings.Replace(config[key], "shop", f.prefix, 1)
	}
	for key, value := range config {
		if value == unset {
			delete(config, key)
		}
	}
	s := &sink{testbed.Connector{Name: testbed.UniqueName("mirror"), Config: config}, d, db, f, worker}
	must(t, worker.CreateConnector(t.Context(), s.Connector))
	return s
}

// unset takes a key out of an example.
const unset = "(unset)"

// tables returns those whose topics the sink reads.
func (s *sink) tables() []table {
	subscribed := regexp.MustCompile("^" + s.Config["topics.regex"] + "$")
	return slices.DeleteFunc(slices.Clone(s.db.tables), func(tb table) bool { return !subscribed.MatchString(s.feed.topic(tb)) })
}

// settle waits until the sink has committed every record, or returns why it has stopped.
func (s *sink) settle(t *testing.T) (failure error) {
	pending := s.tables()
	if len(pending) == 0 {
		t.Fatalf("%s matches no table", s.Config["topics.regex"])
	}
	eventually(t, func(ctx context.Context) error {
		status, _ := s.worker.Status(ctx, s.Name)
		for failure = status.Failure(); failure == nil && len(pending) > 0; pending = pending[1:] {
			if err := s.db.kafka.Committed(ctx, s.Group(), s.feed.topic(pending[0])); err != nil {
				return err
			}
		}
		return nil
	})
	return failure
}

// checkMirrors lets the sink catch up, and then looks once. Where offsets do not tell when that is, it keeps looking.
func (s *sink) checkMirrors(t *testing.T) {
	if !s.showsStaged {
		must(t, s.settle(t))
		must(t, s.compare(t.Context(), s.tables()...))
		return
	}
	for _, tb := range s.tables() {
		eventually(t, func(ctx context.Context) error {
			if err := s.worker.Failed(ctx, s.Name); err != nil {
				return err
			}
			return s.compare(ctx, tb)
		})
	}
}

// compare returns an error with a line for each difference from PostgreSQL.
func (s *sink) compare(ctx context.Context, tables ...table) error {
	var found []error
	for _, tb := range tables {
		rows, err := s.rows(ctx, tb)
		if err != nil {
			return err
		}
		for _, difference := range s.limits.differences(tb, rows) {
			found = append(found, fmt.Errorf("%s: %s", tb.Name, difference))
		}
	}
	return errors.Join(found...)
}

// checkRanges asks for days that have values at their very ends, and just beyond.
func (s *sink) checkRanges(t *testing.T) {
	for _, tb := range s.tables() {
		for _, c := range tb.Columns {
			if tb.Name != "times" || !isInstant(c) {
				continue
			}
			for _, day := range []time.Time{time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), time.Unix(-86400, 0).UTC()} {
				p := period{day, day.AddDate(0, 0, 1)}
				want := integer(string(bytes.TrimSpace(s.db.query(t, p.countSQL(tb.Name, c)))))
				if got, err := s.count(t.Context(), tb, c, p); got != want || want == 0 || err != nil {
					t.Errorf("%s on %s: a query finds %d rows, and PostgreSQL %d: %v", c.Name, day.Format(time.DateOnly), got, want, err)
				}
			}
		}
	}
}

func (s *sink) checkAudit(t *testing.T) {
	binary, err := bed.LockstepBinary(t.Context())
	must(t, err)
	audit := exec.CommandContext(t.Context(), binary, "audit", "--config", filepath.Join(s.worker.Dir(), "worker.properties"), s.Name)
	if report, err := audit.CombinedOutput(); err != nil {
		t.Errorf("audit: %v\n%s", err, report)
	}
}

// checkStops wants a failure that has all the words.
func (s *sink) checkStops(t *testing.T, words []string) {
	failure := s.settle(t)
	for _, word := range words {
		if failure == nil || !strings.Contains(failure.Error(), word) {
			t.Fatalf("want a stop that names %s, got: %v", word, failure)
		}
	}
}

// reconfigure returns once no task shows the failure from before the change.
func (s *sink) reconfigure(t *testing.T, changes props) {
	s.Config = s.Config.With(changes)
	must(t, s.worker.Do(t.Context(), http.MethodPut, "/connectors/"+s.Name+"/config", s.Config, nil))
	eventually(t, func(ctx context.Context) error {
		status, err := s.worker.Status(ctx, s.Name)
		return errors.Join(err, status.Failure())
	})
}
