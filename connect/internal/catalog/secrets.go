package catalog

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

const (
	// Anything shorter turns up in every message by chance.
	minSecretBytes = 4
	// A run of this many bytes in common counts as a quotation.
	quotationBytes = 6
	// Each search for a password reads a whole config.
	maxSearchedPasswords = 256
)

// Secrets is the values that providers gave, and passwords in plain text. In text that leaves
// the process, it puts placeholders for the first and [hidden] for the others. The zero value has none.
type Secrets struct {
	// placeholders is by value.
	placeholders map[string]string
	passwords    []string
	// exact finds the providers' values. loose finds all secrets, also in the forms in which messages quote them.
	exact, loose *strings.Replacer
}

func newSecrets(placeholders map[string]string, passwords []string) Secrets {
	forms := make(map[string]string)
	add := func(secret, substitute string) {
		if secret = strings.TrimSpace(secret); len(secret) < minSecretBytes {
			return
		}
		quoted := strconv.Quote(secret)
		inJSON, _ := connect.AppendJSON(nil, nil, connect.StringValue(secret), connect.JSONFormat{}) // A string always encodes.
		for _, form := range []string{secret, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(secret), url.PathEscape(secret)} {
			forms[form] = substitute
		}
	}
	for _, password := range passwords {
		add(password, mask)
	}
	for value, placeholder := range placeholders {
		for _, part := range append(strings.SplitN(value, ",", 64), value) {
			add(part, placeholder)
		}
	}
	return Secrets{placeholders, passwords, newReplacer(placeholders), newReplacer(forms)}
}

func (s Secrets) with(provided map[string]string) Secrets {
	if len(provided) == 0 {
		return s
	}
	all := maps.Clone(provided)
	maps.Copy(all, s.placeholders)
	return newSecrets(all, s.passwords)
}

// withLines adds each line of a secret that has several, for text that is concealed a line at a time.
func (s Secrets) withLines() Secrets {
	passwords := slices.Clone(s.passwords)
	for _, secret := range slices.AppendSeq(slices.Clone(s.passwords), maps.Keys(s.placeholders)) {
		if strings.Contains(strings.TrimSpace(secret), "\n") {
			passwords = slices.AppendSeq(passwords, strings.Lines(secret))
		}
	}
	return newSecrets(s.placeholders, passwords)
}

// Except returns the secrets without the passwords that are part of a text which their reader has.
func (s Secrets) Except(public string) Secrets {
	if len(s.passwords) == 0 {
		return s
	}
	return newSecrets(s.placeholders, absentFrom(public, s.passwords))
}

// absentFrom returns the passwords that can be concealed. Concealing one that is also
// a user's or a topic's name, or a client's guess, would point it out.
func absentFrom(public string, passwords []string) []string {
	passwords = slices.Compact(slices.Sorted(slices.Values(passwords)))
	if len(passwords) > maxSearchedPasswords {
		return passwords
	}
	return slices.DeleteFunc(passwords, func(password string) bool { return strings.Contains(public, password) })
}

func newReplacer(placeholders map[string]string) *strings.Replacer {
	var pairs []string
	// A placeholder stands for itself, or a value that is part of one would spoil it on a second pass.
	for _, placeholder := range placeholders {
		pairs = append(pairs, placeholder, placeholder)
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(placeholders), longestFirst) {
		if len(value) >= minSecretBytes && value != "true" && value != "false" {
			pairs = append(pairs, value, placeholders[value])
		}
	}
	return strings.NewReplacer(pairs...)
}

func replace(replacer *strings.Replacer, text string) string {
	if replacer == nil {
		return text
	}
	return replacer.Replace(text)
}

// Conceal returns text with a placeholder for each secret in it.
func (s Secrets) Conceal(text string) string { return replace(s.loose, text) }

// concealReason is for the reason why a value is invalid, which may quote any piece of it.
func (s Secrets) concealReason(reason, value string) string {
	reason = s.Conceal(reason)
	rest := placeholder.ReplaceAllString(reason, "\x00")
	for secret := range s.placeholders {
		if strings.Contains(value, secret) && quotes(rest, secret, "") {
			return "the provider's value is refused, for a reason that might give part of it away"
		}
	}
	return reason
}

// quotes reports whether text has a piece of the secret that public lacks.
func quotes(text, secret, public string) bool {
	for i := 0; i+quotationBytes <= len(text); i++ {
		if piece := text[i : i+quotationBytes]; strings.Contains(secret, piece) && !strings.Contains(public, piece) {
			return true
		}
	}
	return false
}

// ConcealError is [Secrets.Conceal] for an error, which keeps its kind.
func (s Secrets) ConcealError(err error) error {
	if err == nil || s.loose == nil {
		return err
	}
	return concealedError{s.Conceal(err.Error()), err}
}

type concealedError struct {
	text  string
	cause error
}

func (e concealedError) Error() string { return e.text }

func (e concealedError) Unwrap() error { return e.cause }

// ConcealLog returns a logger that passes on no secret.
func (s Secrets) ConcealLog(log *slog.Logger) *slog.Logger {
	if s.loose == nil {
		return log
	}
	return slog.New(concealingHandler{log.Handler(), s})
}

type concealingHandler struct {
	slog.Handler
	secrets Secrets
}

func (h concealingHandler) Handle(ctx context.Context, record slog.Record) error {
	concealed := slog.NewRecord(record.Time, record.Level, h.secrets.Conceal(record.Message), record.PC)
	concealed.AddAttrs(h.conceal(slices.Collect(record.Attrs))...)
	return h.Handler.Handle(ctx, concealed)
}

func (h concealingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return concealingHandler{h.Handler.WithAttrs(h.conceal(attrs)), h.secrets}
}

func (h concealingHandler) WithGroup(name string) slog.Handler {
	return concealingHandler{h.Handler.WithGroup(name), h.secrets}
}

func (h concealingHandler) conceal(attrs []slog.Attr) []slog.Attr {
	attrs = slices.Clone(attrs)
	for i, attr := range attrs {
		switch value := attr.Value.Resolve(); value.Kind() {
		case slog.KindGroup:
			attrs[i].Value = slog.GroupValue(h.conceal(value.Group())...)
		case slog.KindString, slog.KindAny:
			text := value.String()
			if bytes, ok := value.Any().([]byte); ok {
				text = string(bytes)
			}
			if concealed := h.secrets.Conceal(text); concealed != text {
				attrs[i].Value = slog.StringValue(concealed)
			}
		default:
		}
	}
	return attrs
}
