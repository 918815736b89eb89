//go:build e2e

package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// sharedGroup is a file sink that workers of several clusters run, so that their tasks are in one consumer group.
type sharedGroup struct {
	*cluster
	t         *testing.T
	connector testbed.Connector
	topics    []string
	lines     []string
	dir       string
}

func newSharedGroup(t *testing.T, assignor string) *sharedGroup {
	g := &sharedGroup{cluster: newCluster(t, nil, nil), t: t}
	g.connector.Name = g.config["group.id"] + "-" + assignor
	g.dir = filepath.Join(bed.Dir(), g.connector.Name)
	must(t, os.Mkdir(g.dir, 0o755))
	for i := range 6 {
		g.topics = append(g.topics, fmt.Sprint(g.connector.Name, "-", i))
		must(t, g.kafka.CreateTopic(t.Context(), g.topics[i], 1, nil))
	}
	g.connector.Config = props{
		"connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector", "topics": strings.Join(g.topics, ","),
		"value.converter": "org.apache.kafka.connect.storage.StringConverter",
	}
	if assignor != "" {
		g.connector.Config["consumer.override.partition.assignment.strategy"] = "org.apache.kafka.clients.consumer." + assignor + "Assignor"
	}
	return g
}

func (g *sharedGroup) join(w *testbed.Worker) {
	file := filepath.Join(g.dir, testbed.UniqueName("out"))
	must(g.t, w.CreateConnector(g.t.Context(), testbed.Connector{Name: g.connector.Name, Config: g.connector.Config.With(props{"file": file})}))
}

func (g *sharedGroup) leave(w *testbed.Worker) {
	must(g.t, w.DeleteConnector(g.t.Context(), g.connector.Name))
}

// expect waits for an assignment, and then for one more line of each topic. No line may have been written twice.
func (g *sharedGroup) expect(protocol string, shares ...int) {
	g.t.Helper()
	eventually(g.t, func(ctx context.Context) error {
		groups, err := g.admin.DescribeGroups(ctx, g.connector.Group())
		group := groups[g.connector.Group()]
		if got := sharesOf(testbed.ClassicMembers(group)); err == nil && (group.State != "Stable" || group.Protocol != protocol || !slices.Equal(got, shares)) {
			return fmt.Errorf("the group is %s under %q, with the shares %v", group.State, group.Protocol, got)
		}
		return err
	})
	g.expectLines()
}

// expectMembers is expect for a group on either protocol. It also waits for the lines to be committed.
func (g *sharedGroup) expectMembers(shares ...int) {
	g.t.Helper()
	eventually(g.t, func(ctx context.Context) error {
		members, err := testbed.GroupMembers(ctx, g.admin, g.connector.Group())
		if got := sharesOf(members[g.connector.Group()]); err == nil && !slices.Equal(got, shares) {
			return fmt.Errorf("the shares are %v", got)
		}
		return err
	})
	g.expectLines()
	for _, topic := range g.topics {
		eventually(g.t, func(ctx context.Context) error { return g.kafka.Committed(ctx, g.connector.Group(), topic) })
	}
}

// sharesOf returns how many topics each member has, in ascending order. Each topic has one partition.
func sharesOf(members []testbed.GroupMember) (shares []int) {
	for _, member := range members {
		shares = append(shares, len(member.Partitions))
	}
	slices.Sort(shares)
	return shares
}

func (g *sharedGroup) expectLines() {
	g.t.Helper()
	for _, topic := range g.topics {
		line := fmt.Sprintf("%03d", len(g.lines))
		g.lines = append(g.lines, line)
		must(g.t, g.client.ProduceSync(g.t.Context(), &kgo.Record{Topic: topic, Value: []byte(line)}).FirstErr())
	}
	eventually(g.t, func(context.Context) error {
		files, err := filepath.Glob(filepath.Join(g.dir, "*"))
		var got []string
		for _, file := range files {
			text, _ := os.ReadFile(file) // Its lines then count as missing.
			got = append(got, strings.Fields(string(text))...)
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, g.lines) {
			return fmt.Errorf("the files have %v, want %v", got, g.lines)
		}
		return err
	})
}

func TestTasksShareAGroupWithThoseOfOtherWorkers(t *testing.T) {
	t.Parallel()
	started := func(w *testbed.Worker, err error) *testbed.Worker {
		must(t, err)
		w.KillAfter(t)
		return w
	}
	config := func() props {
		return newCluster(t, nil, nil).config.With(props{"offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets")})
	}
	ours := started(bed.StartLockstep(t.Context(), config()))
	released := started(bed.StartLockstepFrom(t.Context(), releasedBinary(t), config()))
	java := started(bed.StartStandaloneJava(t.Context(), config()))
	another := started(bed.StartLockstep(t.Context(), config()))

	t.Run("defaults", func(t *testing.T) {
		g := newSharedGroup(t, "")
		g.join(released)
		g.join(ours)
		g.expect("range", 0, 6)
		g.join(java)
		g.expect("range", 0, 0, 6)
		g.leave(released)
		g.join(another)
		g.leave(java)
		g.expect("cooperative-sticky", 3, 3)
		g.leave(ours)
		g.leave(another)
	})
	for name, instance := range map[string]func(string) props{
		"dynamic": func(string) props { return nil },
		"static":  func(id string) props { return props{"consumer.override.group.instance.id": id} },
	} {
		t.Run(name+" members change the protocol and back", func(t *testing.T) {
			g := newSharedGroup(t, "")
			base := g.connector.Config
			join := func(w *testbed.Worker, id, protocol string) {
				g.connector.Config = base.With(instance(id)).With(props{"consumer.override.group.protocol": protocol})
				g.join(w)
			}
			join(ours, "a", "classic")
			g.expectMembers(6)
			join(another, "b", "consumer")
			g.expectMembers(3, 3)
			g.leave(ours)
			g.expectMembers(6)
			join(ours, "a", "classic")
			g.expectMembers(3, 3)
			g.leave(another)
			g.expectMembers(6)
			g.leave(ours)
		})
	}
	for assignor, protocol := range map[string]string{"Sticky": "sticky", "CooperativeSticky": "cooperative-sticky"} {
		// The first to join leads the group.
		for leader, order := range map[string][2]*testbed.Worker{"Java": {java, ours}, "Lockstep": {ours, java}} {
			t.Run(assignor+" led by "+leader, func(t *testing.T) {
				g := newSharedGroup(t, assignor)
				g.join(order[0])
				g.expect(protocol, 6)
				g.join(order[1])
				g.expect(protocol, 3, 3)
				g.join(another)
				g.expect(protocol, 2, 2, 2)
				for _, w := range []*testbed.Worker{another, ours, java} {
					g.leave(w)
				}
			})
		}
	}
}
