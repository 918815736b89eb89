package javahost

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// Patience limits a question whose caller has no context. It may have to wait for a JVM to scan its plugins.
const Patience = 5 * time.Minute

// Listing is what the host has found.
type Listing struct {
	// Plugins has each version of a class, the newest last.
	Plugins []Plugin
	// Problems name the files that could not be loaded, and why.
	Problems []string
}

// Versions returns those of each class. The listing may be nil.
func (l *Listing) Versions() map[string][]string {
	if l == nil {
		return nil
	}
	versions := make(map[string][]string)
	for _, p := range l.Plugins {
		if !slices.Contains(versions[p.Class], p.Version) {
			versions[p.Class] = append(versions[p.Class], p.Version)
		}
	}
	return versions
}

// Plugin is one version of a class, as one kind of plugin.
type Plugin struct {
	Class string `json:"name"`
	// Kind is as the REST API spells it.
	Kind, Version string
	// Passwords are the keys that it declares as such.
	Passwords []string
}

// Listed returns the listing, or nil if no process has started yet.
func (h *Host) Listed() *Listing { return h.listing.Load() }

// IsUntried reports whether no process has either listed the plugins or failed to.
func (h *Host) IsUntried() bool { return !h.tried.Load() }

// List returns the listing, and starts a process if none has made one.
func (h *Host) List(ctx context.Context) (*Listing, error) {
	if h.Listed() == nil {
		// Asked first, so that a worker without a host logs no failure for a mistyped class.
		if err := h.Absence(); err != nil {
			return nil, err
		}
		p, err := h.acquire(ctx)
		if err != nil {
			return nil, err
		}
		h.release(p)
	}
	return h.Listed(), nil
}

// Keys returns Java's answer to GET /connector-plugins/CLASS/config. The version is a range, or "".
func (h *Host) Keys(ctx context.Context, class, version string) (keys json.RawMessage, _ error) {
	err := h.call(ctx, "keys", struct {
		Class   string `json:"name"`
		Version string `json:"version,omitempty"`
	}{class, version}, &keys)
	return keys, err
}

// Depth is how far a connector's config is examined. The zero value is [Classes].
type Depth int

// The depths.
const (
	// Classes only sees that the plugins exist, which is all that Java asks before it runs a stored config.
	Classes Depth = iota
	// Declared also holds the values against the connector's declarations.
	Declared
	// Full is Java's validation, in which a connector may try its outside system.
	Full
)

// Setting is Java's verdict on one key. Either member may be nil.
type Setting struct {
	Definition *struct {
		Name, Type, Importance, Documentation, Group string
		Required                                     bool
		Default                                      *string `json:"default_value"`
	}
	Value *struct {
		Name        string
		Value       *string
		Recommended []string `json:"recommended_values"`
		Errors      []string
	}
}

// Ability is a source's word on what it can do. It is "" if the source does not say.
type Ability string

// Supported is the answer of one that can.
const Supported Ability = "SUPPORTED"

// Verdict is what a connector makes of its config.
type Verdict struct {
	Version, TaskClass           string
	ExactlyOnce, OwnTransactions Ability
	Settings                     []Setting `json:"configs"`
}

// JudgeConnector examines a connector's config.
func (h *Host) JudgeConnector(ctx context.Context, props map[string]string, depth Depth) (v Verdict, _ error) {
	err := h.call(ctx, "judgeConnector", map[string]any{"props": props, "depth": depth}, &v)
	return v, err
}

// Judge holds the config of any other plugin against its declarations.
func (h *Host) Judge(ctx context.Context, spec Spec) (settings []Setting, _ error) {
	err := h.call(ctx, "judge", spec, &settings)
	return settings, err
}
