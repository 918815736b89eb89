//go:build e2e

package spanner

import (
	"cmp"
	"context"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/test/internal/tripwire"
)

const fenceTable = "lockstep_fences"

// A proxy passes calls on to the emulator past a tripwire, and notes what they did.
type proxy struct {
	addr     string
	upstream *grpc.ClientConn
	wire     *tripwire.Gate

	// screen, if set, may answer a call with an error in the emulator's place.
	screen atomic.Pointer[func(method string, request proto.Message) error]
	// blind has each read of a fence find the offset 0.
	blind atomic.Bool

	mu sync.Mutex
	// written counts the commits of each value of a column n.
	written                  map[string]int
	userReads, alreadyExists int
}

func startProxy(t *testing.T, emulatorAddr string) *proxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	upstream, err := grpc.NewClient(emulatorAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	// Now, so that no test takes the connection's goroutines for the sink's.
	_ = upstream.Invoke(t.Context(), "/none/none", new(emptypb.Empty), new(emptypb.Empty))

	p := &proxy{addr: listener.Addr().String(), upstream: upstream, wire: tripwire.NewGate(t.Context()), written: map[string]int{}}
	server := grpc.NewServer(grpc.UnknownServiceHandler(p.serve), grpc.MaxRecvMsgSize(100<<20))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = upstream.Close()
	})
	return p
}

func (p *proxy) serve(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	// An empty message keeps the fields that it does not know.
	var request, reply proto.Message = new(emptypb.Empty), new(emptypb.Empty)
	switch path.Base(method) {
	case "Commit":
		request = new(spannerpb.CommitRequest)
	case "Read":
		request, reply = new(spannerpb.ReadRequest), new(spannerpb.ResultSet)
	case "ExecuteSql":
		request = new(spannerpb.ExecuteSqlRequest)
	case "StreamingRead", "ExecuteStreamingSql", "ExecuteBatchDml", "BatchWrite":
		return status.Error(codes.Unimplemented, "the proxy would not see what this call does")
	}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	if screen := p.screen.Load(); screen != nil {
		if err := (*screen)(path.Base(method), request); err != nil {
			return err
		}
	}

	delivered, err := p.wire.Pass(stepOf(request), func() error {
		// A call that is on its way arrives, whatever has become of its sender.
		err := p.upstream.Invoke(context.WithoutCancel(stream.Context()), method, request, reply)
		p.note(request, err)
		return err
	})
	if !delivered {
		return status.Error(codes.Unavailable, "the connection was lost")
	} else if err != nil {
		return err
	}
	if result, ok := reply.(*spannerpb.ResultSet); ok && p.blind.Load() {
		for _, row := range result.GetRows() {
			row.Values[len(row.Values)-1] = structpb.NewStringValue("0")
		}
	}
	return stream.SendMsg(reply)
}

func stepOf(request proto.Message) step {
	switch request := request.(type) {
	case *spannerpb.ReadRequest:
		return fenceRead
	case *spannerpb.CommitRequest:
		if slices.ContainsFunc(request.GetMutations(), func(m *spannerpb.Mutation) bool { return writeOf(m).GetTable() != fenceTable }) {
			return rowsCommit
		} else if len(request.GetMutations()) > 0 {
			return claimCommit
		}
	}
	return ""
}

func writeOf(m *spannerpb.Mutation) *spannerpb.Mutation_Write {
	return cmp.Or(m.GetInsert(), m.GetInsertOrUpdate(), m.GetReplace())
}

func (p *proxy) note(request proto.Message, outcome error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch request := request.(type) {
	case *spannerpb.ReadRequest:
		if request.GetTable() != fenceTable {
			p.userReads++
		}
	case *spannerpb.ExecuteSqlRequest:
		if !strings.Contains(strings.ToUpper(request.GetSql()), "FROM INFORMATION_SCHEMA.") {
			p.userReads++
		}
	case *spannerpb.CommitRequest:
		if status.Code(outcome) == codes.AlreadyExists {
			p.alreadyExists++
		}
		for _, m := range request.GetMutations() {
			if n := slices.Index(writeOf(m).GetColumns(), "n"); n >= 0 && outcome == nil {
				for _, row := range writeOf(m).GetValues() {
					p.written[row.GetValues()[n].GetStringValue()]++
				}
			}
		}
	}
}

func (p *proxy) setScreen(screen func(method string, request proto.Message) error) {
	p.screen.Store(&screen)
}
