package gcp

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
)

// Advise adds the remedy to a call's error, if it did not get as far as the resource. The key is that of the endpoint.
func Advise(err error, endpointKey string) error {
	switch code := status.Code(err); {
	case code == codes.Unauthenticated:
		return fmt.Errorf("%w. Give a valid key", err)
	case IsDisabled(err):
		return fmt.Errorf("%w. Enable the API in that project", err)
	case code == codes.Unavailable, code == codes.DeadlineExceeded, code == codes.Unimplemented:
		return fmt.Errorf("%w. Check %s, and the network on the way there", err, endpointKey)
	}
	return err
}

// Reached is [Advise] for the look-up of a resource that may be missing or closed to the caller. Either shows that the service answers.
func Reached(err error, endpointKey string) error {
	if code := status.Code(err); code == codes.NotFound || code == codes.PermissionDenied && !IsDisabled(err) {
		return nil
	}
	return Advise(err, endpointKey)
}

// IsDisabled tells the denial of a project that has not enabled an API from that of a caller.
func IsDisabled(err error) bool {
	return err != nil && strings.Contains(err.Error(), "before or it is disabled")
}

// Granted judges the reply to a test of permissions. The role is one that has them all.
func Granted(wanted, granted []string, failure error, role string) error {
	if failure != nil {
		return connect.Untried(fmt.Errorf("the service would not test permissions: %w", failure))
	}
	lacking := slices.DeleteFunc(slices.Clone(wanted), func(permission string) bool { return slices.Contains(granted, permission) })
	if len(lacking) > 0 {
		return fmt.Errorf("they lack %s. Grant that, as %s does", strings.Join(lacking, ", "), role)
	}
	return nil
}
