package kafka

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Protocol is what the members of a group say to each other.
type Protocol struct {
	Type string
	// Offers is called before each attempt to join, with the member's ID if it has one.
	Offers func(memberID string) []Offer
	// Assign runs on the leader, and returns the assignment of each member ID.
	Assign func(context.Context, Election) (map[string][]byte, error)
}

// Offer is a variant of a protocol that a member speaks.
type Offer struct {
	Name string
	// Metadata is this member's, as the leader will see it.
	Metadata []byte
}

// Election is what the leader of a new generation is told.
type Election struct {
	Generation int32
	Leader     string
	// Offer names the variant that the coordinator chose, and Members holds each member ID's metadata for it.
	Offer   string
	Members map[string][]byte
}

// Member is one place in a group, on Kafka's classic group protocol. Join and
// Leave are for one goroutine; a [Generation] is safe for concurrent use.
type Member struct {
	client *Client
	config GroupConfig
	// seatTag is in every member ID that this seat is given. A consumer's have a roleTag too.
	seatTag, roleTag string
	// succeeds is set until a consumer has removed those that had its role. Later, another in that role may be its own successor.
	succeeds bool
	// serverAssigns is set for a consumer on the consumer protocol, which does not call Join.
	serverAssigns bool
	id            string
	hasSwept      bool
	streak        *streak

	mu sync.Mutex
	// coordinator is "" until it is known, and again once it is in doubt.
	coordinator string
}

// NewMember returns a member that has not joined. Seat names the process and the
// role in it, in a way that survives a restart and that no live process shares.
func NewMember(client *Client, config GroupConfig, seat string) *Member {
	return &Member{client: client, config: config, seatTag: tagOf(seat)}
}

// streak is a run of generations that a member has been in, without a gap, and under one ID and one offer.
type streak struct {
	memberID, offer string
	last            int32
	// leaderless says that the group has moved to the consumer protocol. Its coordinator counts in leaps, and
	// lets a member that it has removed back in under the same ID. So nothing would show a gap, and each join begins a streak.
	leaderless bool
}

func (m *Member) extendStreak(joined *sarama.JoinGroupResponse) {
	s := m.streak
	leaderless := joined.LeaderId == ""
	if s == nil || s.memberID != m.id || s.offer != joined.GroupProtocol || s.leaderless || leaderless ||
		(joined.GenerationId != s.last && joined.GenerationId != s.last+1) {
		m.streak = &streak{memberID: m.id, offer: joined.GroupProtocol, leaderless: leaderless}
	}
	m.streak.last = joined.GenerationId
}

// Join enters the group's next generation.
func (m *Member) Join(ctx context.Context, protocol Protocol) (*Generation, error) {
	return persist(ctx, m.client, "join group "+m.config.ID, func() (*Generation, error) {
		for {
			generation, err := m.joinOnce(ctx, protocol)
			switch {
			case errors.Is(err, kerr.UnknownMemberID):
				m.id = ""
			case errors.Is(err, kerr.InconsistentGroupProtocol):
				return nil, ErrForeignGroup
			case !errors.Is(err, kerr.MemberIDRequired) && !errors.Is(err, kerr.RebalanceInProgress) &&
				!errors.Is(err, kerr.IllegalGeneration):
				return generation, m.noted(err)
			}
		}
	})
}

func (m *Member) joinOnce(ctx context.Context, protocol Protocol) (*Generation, error) {
	addr, err := m.findCoordinator(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.sweep(ctx); err != nil {
		return nil, err
	}

	joined, err := m.sendJoin(ctx, addr, protocol)
	if err != nil {
		return nil, err
	}
	m.extendStreak(joined)
	sync := &sarama.SyncGroupRequest{Version: 3, GroupId: m.config.ID, GenerationId: joined.GenerationId, MemberId: m.id, GroupInstanceId: m.config.instance()}
	if joined.LeaderId == m.id {
		members := make(map[string][]byte, len(joined.Members))
		for _, member := range joined.Members {
			members[member.MemberId] = member.Metadata
		}
		assignments, err := protocol.Assign(ctx, Election{joined.GenerationId, m.id, joined.GroupProtocol, members})
		if err != nil {
			return nil, err
		}
		for id, assignment := range assignments {
			sync.AddGroupAssignment(id, assignment)
		}
	}

	sent := time.Now()
	synced, err := request(ctx, m.client, addr, m.config.RebalanceTimeout, (*sarama.Broker).SyncGroup, sync)
	if err != nil {
		return nil, err
	}
	if err := brokerError(synced.Err); err != nil {
		return nil, err
	}
	return newGeneration(m, joined.GenerationId, synced.MemberAssignment, sent), nil
}

func (m *Member) sendJoin(ctx context.Context, addr string, protocol Protocol) (*sarama.JoinGroupResponse, error) {
	client := m.client
	if m.id == "" {
		// The coordinator makes a member ID from the client ID of the first
		// request, so that one alone carries the seat.
		config := client.config
		config.ID = strings.TrimSuffix(m.idPrefix(), "-")
		client = NewClient(config, client.log)
		defer client.Close()
		// It is answered at once, with the ID that Leave needs. If that were lost, the
		// group's next rebalance would wait a session timeout for this member.
		asking, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
		ctx = asking
	}
	req := &sarama.JoinGroupRequest{
		Version:          5,
		GroupId:          m.config.ID,
		SessionTimeout:   millis(m.config.SessionTimeout),
		RebalanceTimeout: millis(m.config.RebalanceTimeout),
		MemberId:         m.id,
		GroupInstanceId:  m.config.instance(),
		ProtocolType:     protocol.Type,
	}
	for _, offer := range protocol.Offers(m.id) {
		req.AddGroupProtocol(offer.Name, offer.Metadata)
	}
	res, err := request(ctx, client, addr, m.config.RebalanceTimeout, (*sarama.Broker).JoinGroup, req)
	if err != nil {
		return nil, err
	}
	if res.Err == sarama.ErrNoError || res.Err == sarama.ErrMemberIdRequired {
		m.id = res.MemberId
	}
	return res, brokerError(res.Err)
}

func (m *Member) findCoordinator(ctx context.Context) (string, error) {
	m.mu.Lock()
	addr := m.coordinator
	m.mu.Unlock()
	if addr != "" {
		return addr, nil
	}

	addr, err := m.client.findCoordinator(ctx, sarama.CoordinatorGroup, m.config.ID)
	if err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.coordinator = addr
	return addr, nil
}

// noted returns err, and has the coordinator looked up again if it may have moved.
func (m *Member) noted(err error) error {
	if isPassing(err) {
		m.mu.Lock()
		m.coordinator = ""
		m.mu.Unlock()
	}
	return err
}

// askCoordinator makes one attempt at a request, and returns what read makes of the reply.
func askCoordinator[Req, Res any](
	ctx context.Context, m *Member, send func(*sarama.Broker, Req) (Res, error), req Req, read func(Res) error,
) error {
	addr, err := m.findCoordinator(ctx)
	if err != nil {
		return err
	}
	res, err := request(ctx, m.client, addr, 0, send, req)
	if err != nil {
		return m.noted(err)
	}
	return m.noted(read(res))
}
