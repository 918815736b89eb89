package file

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Auditable = (*sink)(nil)

func (s *sink) Audit(_ context.Context, env connect.AuditEnv) (connect.Auditor, error) {
	if s.file.Name() == "" {
		return nil, errors.New("lines that go to standard output cannot be read back: set file")
	}
	env.Note("Only the file of that name on this machine was read. Lines that were rotated away, or written on another machine, count as missing.")
	return &auditor{file: s.file, heights: make(map[textDigest][]int), tall: make(map[textDigest]bool)}, nil
}

type textDigest = [sha256.Size]byte

func digestOf(text string) textDigest { return sha256.Sum256([]byte(text)) }

// auditor matches lines to records by their text.
type auditor struct {
	file connect.File
	// tall holds the values of several lines, and heights how many those have, by their first line, the highest first.
	tall    map[textDigest]bool
	heights map[textDigest][]int
}

// rowOf takes a value with the line break that ends it.
func rowOf(text string) connect.AuditRow {
	return connect.AuditRow{Key: connect.ContentKey, Fields: map[string]string{"line": `"` + text}}
}

func (a *auditor) Expect(ctx context.Context, record *connect.Record) (connect.Expectation, error) {
	line, refusal := appendLine(ctx, nil, record)
	if refusal != nil {
		return connect.Expectation{Refusal: refusal}, nil
	}
	text := string(line) + "\n"
	if height := strings.Count(text, "\n"); height > 1 {
		first := digestOf(text[:strings.IndexByte(text, '\n')+1])
		if a.tall[digestOf(text)] = true; !slices.Contains(a.heights[first], height) {
			a.heights[first] = append(a.heights[first], height)
			slices.SortFunc(a.heights[first], func(x, y int) int { return y - x })
		}
	}
	return connect.Expectation{Place: a.file.Name(), Effect: connect.EffectAppend, AuditRow: rowOf(text)}, nil
}

// Scan fails without the file, which is then more likely to be on another machine than lost.
func (a *auditor) Scan(ctx context.Context, _ string, visit func(connect.AuditRow) error) error {
	in, err := a.file.Open(os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	if info, err := in.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, fmt.Errorf("%s is not a regular file", a.file.Name()))
	}
	lines := &lookahead{in: bufio.NewReader(in)}
	for lines.has(1) && ctx.Err() == nil {
		height := 1
		for _, h := range a.heights[digestOf(lines.next[0])] {
			if lines.has(h) && a.tall[digestOf(strings.Join(lines.next[:h], ""))] {
				height = h
				break
			}
		}
		if err := visit(rowOf(strings.Join(lines.next[:height], ""))); err != nil {
			return err
		}
		lines.next = lines.next[height:]
	}
	if errors.Is(lines.err, io.EOF) {
		return ctx.Err()
	}
	return errors.Join(lines.err, ctx.Err())
}

func (*auditor) Close(context.Context) error { return nil }

// lookahead holds a file's next lines, each with its line break.
type lookahead struct {
	in   *bufio.Reader
	next []string
	err  error
}

func (l *lookahead) has(lines int) bool {
	for len(l.next) < lines && l.err == nil {
		var line string
		if line, l.err = l.in.ReadString('\n'); line != "" {
			l.next = append(l.next, line)
		}
	}
	return len(l.next) >= lines
}
