package kafka

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file is about who is in a group, and about removing what a crash has left there,
// which would otherwise keep its partitions, or hold up a rebalance, for a whole session timeout.

// occupant is a member of a group.
type occupant struct {
	id string
	// instance is nil unless the member is static.
	instance *string
	// serverAssigns is set if it speaks the consumer protocol.
	serverAssigns bool
	// epoch is zero in a group on the classic protocol.
	epoch int32
}

var ownMemberID = regexp.MustCompile(`-lockstep-[0-9a-f]{12}-`)

// IsLockstep reports whether a member ID is that of a [Member] that is not static, in any process.
func IsLockstep(memberID string) bool { return ownMemberID.MatchString(memberID) }

// tagOf returns the part of a member ID that stands for a seat or a role.
func tagOf(name string) string {
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("-%x-", digest[:6])
}

// idPrefix starts every member ID that the member is given, unless it is static.
func (m *Member) idPrefix() string {
	return m.client.config.ID + "-lockstep" + m.seatTag + strings.TrimPrefix(m.roleTag, "-")
}

func (m *Member) self() occupant {
	return occupant{id: m.id, instance: m.config.instance(), serverAssigns: m.serverAssigns}
}

// Members returns the IDs of the group's members.
func (m *Member) Members(ctx context.Context) (ids []string, _ error) {
	occupants, err := persist(ctx, m.client, "describe group "+m.config.ID, func() ([]occupant, error) { return m.describe(ctx) })
	for _, o := range occupants {
		ids = append(ids, o.id)
	}
	return ids, err
}

func (m *Member) describe(ctx context.Context) (occupants []occupant, err error) {
	req := &sarama.DescribeGroupsRequest{Version: 4, Groups: []string{m.config.ID}}
	err = askCoordinator(ctx, m, (*sarama.Broker).DescribeGroups, req, func(res *sarama.DescribeGroupsResponse) error {
		for _, group := range res.Groups {
			if err := groupError(sarama.KError(group.ErrorCode)); err != nil {
				return err
			}
			for id, member := range group.Members {
				occupants = append(occupants, occupant{id: id, instance: member.GroupInstanceId})
			}
		}
		return nil
	})
	if err != nil || len(occupants) > 0 {
		return occupants, err
	}
	return m.describeConsumers(ctx)
}

// describeConsumers is for a group on the consumer protocol, of which the older request shows no members.
func (m *Member) describeConsumers(ctx context.Context) (occupants []occupant, _ error) {
	addr, err := m.findCoordinator(ctx)
	if err != nil {
		return nil, err
	}
	res, err := ask[*kmsg.ConsumerGroupDescribeResponse](ctx, m.client, addr, &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{m.config.ID}})
	if errors.Is(err, sarama.ErrUnsupportedVersion) {
		return nil, nil
	} else if err != nil {
		return nil, m.noted(err)
	}
	const classicMember = 0
	for _, group := range res.Groups {
		if code := sarama.KError(group.ErrorCode); code != sarama.ErrUnsupportedVersion && groupError(code) != nil {
			return nil, m.noted(groupError(code))
		}
		for _, member := range group.Members {
			occupants = append(occupants, occupant{member.MemberID, member.InstanceID, member.MemberType != classicMember, member.MemberEpoch})
		}
	}
	return occupants, nil
}

// sweep removes the member's predecessors before it first joins. That is only a shortcut, so a refusal is no error.
func (m *Member) sweep(ctx context.Context) error {
	if m.hasSwept {
		return nil
	}
	occupants, err := m.describe(ctx)
	if isPassing(err) {
		return err
	}
	for _, o := range occupants {
		isPredecessor := strings.Contains(o.id, m.seatTag) || (m.succeeds && strings.Contains(o.id, m.roleTag))
		if o.instance != nil && *o.instance == m.config.InstanceID {
			// The coordinator lets a successor take its place, but under the consumer protocol only if it has signed off.
			if m.serverAssigns && o.serverAssigns {
				err = m.signOff(ctx, o, suspendedEpoch)
			}
		} else if isPredecessor {
			err = m.remove(ctx, o)
		}
		if isPassing(err) {
			return err
		}
	}
	m.hasSwept, m.succeeds = true, false
	return nil
}

// Evict removes the consumers that have some roles, unless they are static. It asks for the
// roles after it has listed the members, so that it spares one that joins in the meantime.
func (m *Member) Evict(ctx context.Context, roles func() []string) error {
	_, err := persist(ctx, m.client, "remove members from group "+m.config.ID, func() (struct{}, error) {
		occupants, err := m.describe(ctx)
		tags := roles()
		for i, role := range tags {
			tags[i] = tagOf(role)
		}
		for _, o := range occupants {
			if err == nil && o.instance == nil && slices.ContainsFunc(tags, func(tag string) bool { return strings.Contains(o.id, tag) }) {
				err = m.remove(ctx, o)
			}
		}
		return struct{}{}, err
	})
	return err
}

// Leave makes one attempt to give up the member's place. If that fails, the next
// Join or the session timeout does the same. Either way, that Join is a new
// member's, in a new generation.
func (m *Member) Leave(ctx context.Context) {
	if m.id == "" {
		return
	}
	if err := m.remove(ctx, m.self()); err != nil {
		m.client.log.Warn("could not leave the group", "group", m.config.ID, "error", err)
	}
	m.id, m.hasSwept = "", false
}

func (m *Member) remove(ctx context.Context, o occupant) error {
	if o.serverAssigns {
		return m.signOff(ctx, o, leavingEpoch)
	}
	req := &sarama.LeaveGroupRequest{
		Version: 3, GroupId: m.config.ID, MemberId: o.id, Members: []sarama.MemberIdentity{{MemberId: o.id, GroupInstanceId: o.instance}},
	}
	return askCoordinator(ctx, m, (*sarama.Broker).LeaveGroup, req, func(*sarama.LeaveGroupResponse) error { return nil })
}
