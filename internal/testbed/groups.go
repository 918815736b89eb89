package testbed

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A GroupMember is a consumer, with the partitions that its group has given it.
type GroupMember struct {
	ID, ClientID string
	Partitions   kadm.TopicsSet
}

// GroupMembers returns those of some consumer groups, on either group protocol.
func GroupMembers(ctx context.Context, admin *kadm.Client, groups ...string) (map[string][]GroupMember, error) {
	members := make(map[string][]GroupMember)
	classic, err := admin.DescribeGroups(ctx, groups...)
	var others []string
	for name, group := range classic {
		if group.Err != nil || group.State == "Dead" {
			others = append(others, name)
		}
		members[name] = ClassicMembers(group)
	}
	if err != nil || len(others) == 0 {
		return members, err
	}
	described, err := admin.DescribeConsumerGroups(ctx, others...)
	for name, group := range described {
		for _, m := range group.Members {
			members[name] = append(members[name], GroupMember{m.MemberID, m.ClientID, m.Assignment})
		}
	}
	return members, err
}

// ClassicMembers returns those of a group on the classic protocol.
func ClassicMembers(group kadm.DescribedGroup) (members []GroupMember) {
	for _, m := range group.Members {
		alone := kadm.DescribedGroup{Members: []kadm.DescribedGroupMember{m}}
		members = append(members, GroupMember{m.MemberID, m.ClientID, alone.AssignedPartitions()})
	}
	return members
}
