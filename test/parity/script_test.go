//go:build e2e

package parity

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A step is one request of testdata/script.txt, which describes its format.
type step struct {
	line int
	// section is the heading above it.
	section            string
	method, path, body string
	header             http.Header
	until              string
	states             []string
	view               string
	// tag and status are set where Lockstep means to differ.
	tag    string
	status int
}

func (s step) String() string {
	return fmt.Sprintf("script.txt:%d: %s %s %s", s.line, s.method, s.path, s.body)
}

func readScript(path string) ([]step, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var steps []step
	var section string
	for i, line := range strings.Split(string(text), "\n") {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if word == "##" {
			section = rest
		}
		if word == "" || word[0] == '#' {
			continue
		}
		if line[0] != ' ' {
			path, body, _ := strings.Cut(rest, " ")
			steps = append(steps, step{line: i + 1, section: section, method: word, path: path, body: body, header: http.Header{}})
			continue
		}
		switch s := &steps[len(steps)-1]; word {
		case "header":
			name, value, _ := strings.Cut(rest, ": ")
			s.header.Set(name, value)
		case "until":
			s.until = rest
		case "states":
			s.states = strings.Fields(rest)
		case "compare":
			s.view = rest
		case "differs":
			tag, status, _ := strings.Cut(rest, " ")
			s.tag = tag
			s.status, err = strconv.Atoi(status)
		default:
			err = fmt.Errorf("%q is no qualifier", word)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return steps, nil
}

// A side is a worker that the script is played to.
type side struct {
	name, url   string
	prefix, dir string
	isJava      bool
}

// An answer has @, $DIR and $URL in place of what belongs to its side.
type answer struct {
	status int
	header http.Header
	body   string
}

var shorthand = strings.NewReplacer(
	"$SMT", "org.apache.kafka.connect.transforms",
	"$SINK", `"connector.class":"org.apache.kafka.connect.file.FileStreamSinkConnector","topics":"@in","file":"$DIR/out"`,
	"$SOURCE", `"connector.class":"org.apache.kafka.connect.file.FileStreamSourceConnector","topic":"@out","file":"$DIR/lines"`,
)

func (w side) play(ctx context.Context, s step) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = testbed.WaitFor(ctx, func() error {
		if a, err = w.send(ctx, s); err != nil {
			return testbed.Permanent(err)
		}
		// Java turns requests away during a rebalance. Lockstep gets no second try for that.
		rebalancing := strings.Contains(a.body, "a rebalance is expected") || strings.Contains(a.body, "Cannot complete request")
		if (w.isJava && rebalancing) || !strings.Contains(a.body, s.until) || (s.states != nil && !slices.Equal(a.states(), s.states)) {
			return fmt.Errorf("the answer is still %d %s", a.status, a.body)
		}
		return nil
	})
	return a, err
}

func (w side) send(ctx context.Context, s step) (answer, error) {
	own := strings.NewReplacer("@", w.prefix, "$DIR", w.dir)
	expand := func(text string) string { return own.Replace(shorthand.Replace(text)) }
	shared := strings.NewReplacer(w.dir, "$DIR", w.prefix, "@", w.url, "$URL")
	req, err := http.NewRequestWithContext(ctx, s.method, w.url+expand(s.path), strings.NewReader(expand(s.body)))
	if err != nil {
		return answer{}, err
	}
	req.Header = s.header.Clone()
	if s.body != "" && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", "application/json")
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	res.Header.Set("Location", shared.Replace(res.Header.Get("Location")))
	return answer{res.StatusCode, res.Header, shared.Replace(string(body))}, err
}

func (a answer) states() []string {
	var status testbed.ConnectorStatus
	if json.Unmarshal([]byte(a.body), &status) != nil {
		return nil
	}
	states := []string{status.Connector.State}
	for _, task := range status.Tasks {
		states = append(states, task.State)
	}
	return states
}
