//go:build e2e

package spanner

import "github.com/lockstep/lockstep/test/internal/tripwire"

type (
	step  = tripwire.Step
	point = tripwire.Point
	catch = tripwire.Held
)

var before, after = tripwire.Before, tripwire.After

const (
	claimCommit step = "the claim"
	fenceRead   step = "the fence read"
	rowsCommit  step = "the commit of rows"

	offsetCommit = tripwire.OffsetCommit
)
