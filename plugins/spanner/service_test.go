package spanner

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/connect"
)

// service describes its tables and notes what it is sent. It stores no row but the fences.
// What depends on Spanner's own behaviour is tested on the emulator, in test/spanner.
type service struct {
	spannerpb.UnimplementedSpannerServer
	databasepb.UnimplementedDatabaseAdminServer
	addr string

	mu sync.Mutex
	// tables holds the names of INT64 columns, with * before those of the key. One named stamp is for commit timestamps.
	tables  map[string][]string
	fences  []*structpb.ListValue
	commits []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startService(t *testing.T, table string, columns ...string) *service {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	s := &service{addr: listener.Addr().String(), tables: map[string][]string{
		"lockstep_fences": {"*consumer_group", "*topic", "*topic_id", "*kafka_partition", "epoch", "next_offset"},
	}}
	s.tables[table] = columns
	server := grpc.NewServer()
	spannerpb.RegisterSpannerServer(server, s)
	databasepb.RegisterDatabaseAdminServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return s
}

func (*service) CreateSession(context.Context, *spannerpb.CreateSessionRequest) (*spannerpb.Session, error) {
	return &spannerpb.Session{Name: "session"}, nil
}

//nolint:revive // The generated interface spells it so.
func (s *service) ExecuteSql(_ context.Context, request *spannerpb.ExecuteSqlRequest) (*spannerpb.ResultSet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := new(spannerpb.ResultSet)
	for table, columns := range s.tables {
		if !strings.EqualFold(table, request.GetParams().GetFields()["p2"].GetStringValue()) {
			continue
		}
		for _, c := range columns {
			name, isKey := strings.CutPrefix(c, "*")
			row, _ := structpb.NewList([]any{name, "INT64", false, false, name == "stamp", isKey, "", table})
			result.Rows = append(result.Rows, row)
		}
	}
	return result, nil
}

func (s *service) Read(context.Context, *spannerpb.ReadRequest) (*spannerpb.ResultSet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &spannerpb.ResultSet{Rows: s.fences}, nil
}

func (s *service) Commit(_ context.Context, request *spannerpb.CommitRequest) (*spannerpb.CommitResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows []string
	for _, m := range request.GetMutations() {
		write := m.GetInsertOrUpdate()
		if write.GetTable() == "lockstep_fences" {
			s.fences = write.GetValues()
			continue
		}
		for _, values := range write.GetValues() {
			rows = append(rows, strings.ReplaceAll(fmt.Sprint(values.AsSlice()), commitTimestamp, "now"))
		}
	}
	if len(rows) > 0 {
		s.commits = append(s.commits, strings.Join(rows, ""))
	}
	return new(spannerpb.CommitResponse), nil
}

// UpdateDatabaseDdl adds columns. As in Spanner, the table's name must have its own letter case.
func (s *service) UpdateDatabaseDdl(_ context.Context, request *databasepb.UpdateDatabaseDdlRequest) (*longrunningpb.Operation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, statement := range request.GetStatements() {
		parts := strings.Split(statement, "`")
		if s.tables[parts[1]] == nil {
			return nil, status.Error(codes.NotFound, "Table not found: "+parts[1])
		}
		s.tables[parts[1]] = append(s.tables[parts[1]], parts[3])
	}
	return &longrunningpb.Operation{Done: true}, nil
}

func (s *service) expectCommits(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.commits, want) {
		t.Errorf("the commits are %q, want %q", s.commits, want)
	}
}

var items = &connect.TopicPartition{Topic: "items"}

// connector returns one whose rows have their keys in their values.
func (s *service) connector(t *testing.T, config props) *connector {
	all := props{
		"gcp.spanner.project.id": "p", "gcp.spanner.instance.id": "i", "gcp.spanner.database.id": "d",
		"gcp.spanner.endpoint": "http://" + s.addr, "pk.mode": "record_value",
	}
	maps.Copy(all, config)
	c := new(connector)
	must(t, connect.Configure(c, all, connect.FileAccess{}).Err())
	return c
}

// open returns an exact task for the topic items.
func (s *service) open(t *testing.T, config props) (connect.FencedTask, error) {
	env := connect.TaskEnv{Guarantee: connect.ExactlyOnce, Log: slog.New(slog.DiscardHandler), Count: func(string, int64) {}}
	task, err := s.connector(t, config).Open(t.Context(), connect.SinkEnv{TaskEnv: env, Group: "group", Topics: []string{items.Topic}})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = task.Close(t.Context()) })
	return task.(connect.FencedTask), nil
}

// fields has 0 for null.
type fields map[string]int64

// at returns a record of the topic items.
func (f fields) at(offset int64) connect.Record {
	var entries []connect.Entry
	for _, name := range slices.Sorted(maps.Keys(f)) {
		entry := connect.Entry{Key: connect.StringValue(name)}
		if f[name] != 0 {
			entry.Value = connect.Int64Value(f[name])
		}
		entries = append(entries, entry)
	}
	return connect.Record{
		Topic: items.Topic, Value: connect.NewData(nil, connect.MapValue(entries...)),
		Origin: connect.Origin{TopicPartition: items, Offset: offset},
	}
}

// assign has a task claim the partition in a session, and write the next records as one batch.
func assign(t *testing.T, task connect.FencedTask, session int64, records ...fields) {
	t.Helper()
	positions, err := task.Claim(t.Context(), []*connect.TopicPartition{items})
	must(t, err)
	batch := &connect.Batch{Session: session}
	for i, record := range records {
		batch.Records = append(batch.Records, record.at(positions[0]+int64(i)))
	}
	must(t, task.Write(t.Context(), batch))
}
