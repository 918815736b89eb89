package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// checkTakeover keeps this worker from being given a connector that Java runs and it cannot.
func (n *Node) checkTakeover(ctx context.Context, member *kafka.Member) error {
	names := n.Names()
	if len(names) == 0 {
		return nil
	}
	members, err := member.Members(ctx)
	if err != nil {
		return err
	}
	javaIsLive := slices.ContainsFunc(members, isJava)
	if !javaIsLive && len(members) > 0 {
		return nil
	}

	var problems []string
	var advice string
	for _, name := range names {
		c, exists := n.store.Configs.Connector(name)
		if !exists || (!javaIsLive && !n.lastRanOnJava(c)) {
			continue
		}
		definition, report, err := n.resolve(ctx, c.Config)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil && definition == nil {
			err = report.Err()
		}
		err = errors.Join(n.checkProviders(c), err)
		if err != nil {
			problems = append(problems, "  "+name+": "+strings.ReplaceAll(err.Error(), "\n", "; "))
			if absence := n.Catalog.JavaAbsence(); absence != nil && len(n.Catalog.Foreign(c.Config)) > 0 {
				advice = "Some of their classes are not built in: " + absence.Error() + ".\n"
			}
		}
	}
	switch list := strings.Join(problems, "\n"); {
	case list == "":
	case n.Options.force:
		n.Log.Warn("these connectors of the Java cluster will fail on this worker", "connectors", list)
	default:
		return fmt.Errorf("this worker cannot run these connectors of the Java cluster:\n%s\n%s"+
			"Change or delete them, or set %s=true to let them fail here. Nothing has been changed", list, advice, keyForce)
	}
	return nil
}

func (n *Node) lastRanOnJava(c store.Connector) bool {
	if status, found := n.store.Statuses.Get(store.ConnectorUnit(c.Name)); found {
		return status.ByJava
	}
	return c.ByJava
}

// checkProviders refuses a config that Java may have run with a secret where this worker
// would use the placeholder's text. One that Lockstep stored has had its warning.
func (n *Node) checkProviders(c store.Connector) error {
	if missing := n.Defaults.Providers.Missing(c.Config); c.ByJava && len(missing) > 0 {
		return fmt.Errorf("its config names the config provider %s, which is not among this worker's config.providers", strings.Join(missing, ", "))
	}
	return nil
}

var (
	// nestedKey finds the keys of other plugins and of Kafka's clients, which Java does not list with a connector's.
	nestedKey    = regexp.MustCompile(`^(transforms|predicates|topic\.creation|(key|value|header)\.converter|(consumer|producer|admin)\.override)\.`)
	aliasedClass = regexp.MustCompile(`^((?:transforms|predicates)\..+\.)type$`)
	// aliasKeys are those that Java's runtime reads under every alias.
	aliasKeys = []string{"type", "predicate", "negate", "plugin.version"}
)

// checkFitsJava refuses a config that a Java worker in the group could be given, and
// would not honour. That worker is asked what it knows, so there is no list to keep.
func (n *Node) checkFitsJava(ctx context.Context, d *catalog.Definition, config map[string]string, report *catalog.Report) error {
	t := n.term.Load()
	if t.javaURL == "" {
		return nil
	}
	known, err := n.keysInJava(ctx, t, d.Plugin.Class)
	if err != nil || d.Plugin.InJava {
		return err
	}
	var prefixes []string
	for _, s := range report.Settings {
		key, class := s.Key.Name, strings.TrimSpace(config[s.Key.Name])
		aliased := aliasedClass.FindStringSubmatch(key)
		if s.Key.Type != connect.ConfigClass || class == "" || (aliased == nil && !strings.HasSuffix(key, ".converter")) {
			continue
		}
		keys, err := n.keysInJava(ctx, t, class)
		if err != nil {
			return err
		}
		// A converter need not list its keys, and Confluent's do not.
		if aliased != nil {
			prefixes = append(prefixes, aliased[1])
			for _, name := range append(keys, aliasKeys...) {
				known = append(known, aliased[1]+name)
			}
		}
	}

	var own []string
	for _, s := range report.Settings {
		key := s.Key.Name
		value, given := config[key]
		listed := !nestedKey.MatchString(key) || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		if given && listed && !s.NoEffect && !report.IsJavas(key) && !asInJava(s.Key, strings.TrimSpace(value)) && !slices.Contains(known, key) {
			own = append(own, key)
		}
	}
	if len(own) > 0 {
		return refuse(Invalid, "The Java worker at %s would ignore %s. Lockstep's own settings can be used once no Java worker remains",
			t.javaURL, strings.Join(own, ", "))
	}
	// exactly.once.support=required asks for it by a key that Java does list.
	if d.Source.Staging != nil {
		return refuse(Invalid, "The Java worker at %s would not use this source's staging topic. It can deliver exactly once when no Java worker remains", t.javaURL)
	}
	return nil
}

// asInJava reports whether a value asks for what a worker does that ignores its key.
func asInJava(key connect.KeyInfo, value string) bool {
	return (key.HasDefault && value == key.Default) || (key.Name == catalog.KeyGuarantee && strings.EqualFold(value, string(connect.AtLeastOnce)))
}

// keysInJava returns those that a plugin declares on the term's Java worker.
func (n *Node) keysInJava(ctx context.Context, t *term, class string) ([]string, error) {
	res, err := n.Send(ctx, &Elsewhere{t.javaURL, t.over},
		Request{Method: http.MethodGet, Target: "/connector-plugins/" + url.PathEscape(class) + "/config", Header: OnBehalf(ctx)})
	var definitions []struct{ Name string }
	switch {
	case err != nil:
		return nil, err
	case res.Status == http.StatusNotFound:
		return nil, refuse(Invalid, "The Java worker at %s lacks the plugin %s, which can be used once no Java worker remains", t.javaURL, class)
	case res.Status != http.StatusOK || json.Unmarshal(res.Body, &definitions) != nil:
		return nil, refuse(Failed, "Could not ask the Java worker at %s for the keys of %s: status %d", t.javaURL, class, res.Status)
	}
	keys := make([]string, len(definitions))
	for i, d := range definitions {
		keys[i] = d.Name
	}
	return keys, nil
}
